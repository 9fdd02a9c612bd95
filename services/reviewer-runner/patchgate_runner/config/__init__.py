"""How a repository says that it is built and tested."""
