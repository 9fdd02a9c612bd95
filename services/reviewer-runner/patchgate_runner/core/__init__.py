"""The reviewer's decisions, with no I/O."""
