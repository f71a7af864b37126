"""A model for use without this package: its `description` as JSON, and a `standalone` module or `sql` made from that."""
