"""Kafka topics. Nothing is imported here, so that `position` loads without numba or a Kafka client.

Reading: `source` runs a `reader`. Each `fetch` gives a `partition` its `runs` of records, which `merge` makes Chunks.
The `cluster` says which broker leads each partition.
"""
