"""A model for use without this package: its `description` as JSON, and a `python` module or `sql` made from that."""
