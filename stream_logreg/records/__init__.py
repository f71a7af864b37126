"""The data that passes between stages: Chunk, then Cells, then Batch."""
