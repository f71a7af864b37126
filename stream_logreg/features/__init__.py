"""Cells to a Batch, in the same way for every format.

The `description` says how each field is read, and is saved in the checkpoint. At work it is a table of `fields`. The
`decoder` makes `bindings` from the scanners' names to those fields, and runs `extract` on each record.
"""
