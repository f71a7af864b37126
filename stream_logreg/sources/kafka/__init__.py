"""Kafka topics. Nothing is imported here, so that `position` loads without numba or a Kafka client."""
