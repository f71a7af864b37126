"""Records that a program already holds: `dicts` and `frames`."""
