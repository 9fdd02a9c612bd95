"""The steps of a review. Each takes the review's context and returns what it found."""
