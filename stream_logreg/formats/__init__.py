"""Bytes to Cells: one scanner for each format. Nothing here knows what a field is for."""
