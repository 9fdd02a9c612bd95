"""Proves a recipe by running it as a review would, and has a model repair one that fails."""
