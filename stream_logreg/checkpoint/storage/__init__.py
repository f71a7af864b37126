"""Where a checkpoint and the files beside it are kept: in a local folder, or in an object store."""
