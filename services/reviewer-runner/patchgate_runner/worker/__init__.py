"""Claims runs, fetches their commits and streams their logs."""
