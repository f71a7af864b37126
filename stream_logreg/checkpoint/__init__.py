"""The checkpoint: what it holds, its file format, the lock, and the files kept beside it."""
