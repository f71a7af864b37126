"""Cells to a Batch: field kinds, labels, words, bins and crosses, the same for every format."""
