"""Files, folders and stdin. Nothing is imported here, so that `position` loads without numba."""
