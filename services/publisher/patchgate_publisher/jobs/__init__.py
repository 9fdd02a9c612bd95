"""Work for GitHub: stored first, then done under a lease."""
