"""A repository's setup commands: the only step with a network, and the cache of what it leaves."""
