"""Bytes to Cells: one Format for each syntax. Nothing here knows what a field is for."""
