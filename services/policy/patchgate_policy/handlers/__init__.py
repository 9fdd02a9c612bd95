"""Each handler loads state, asks the core, and saves the outcome."""
