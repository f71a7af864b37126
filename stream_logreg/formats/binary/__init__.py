"""Avro and Protobuf. A schema becomes a `plan`, by which a kernel makes the cells that the equal JSON would have."""
