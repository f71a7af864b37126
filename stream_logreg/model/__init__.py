"""Scaling, the update rule, metrics and weights by name. No I/O."""
