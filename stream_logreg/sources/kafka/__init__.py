"""Kafka topics. Nothing is imported here, so that `position` loads without numba or a Kafka client.

Reading: `topic` runs a `reader`. Each `fetch` gives a `partition` its `runs` of records, which `merge` makes Chunks.
Writing: `publish` feeds a `producer`. Both ask the `cluster` which broker leads each partition.
"""
