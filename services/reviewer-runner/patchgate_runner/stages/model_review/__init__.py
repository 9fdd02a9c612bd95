"""The model as a reviewer. It proposes findings; the code here decides which of them count."""
