"""The bytes that pass to and from a broker: the connection, and the layout of record batches."""
