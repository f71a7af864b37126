"""The data that passes between stages: names and cells, batches, and the positions that travel with them."""
