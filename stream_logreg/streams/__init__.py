"""Streams of Batches: sources joined to their formats, and the stages between them and the model."""
