"""Stand-ins for GitHub and for a model, served over real HTTP on loopback."""
