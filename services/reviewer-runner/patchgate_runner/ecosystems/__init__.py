"""One module for each language: how its projects are found, set up, run and read."""
