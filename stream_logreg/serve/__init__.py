"""Predictions, metrics and a live page over HTTP, from a checkpoint that a learner keeps replacing."""
