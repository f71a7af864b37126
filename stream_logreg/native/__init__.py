"""What kernels are built from: the numba decorators, and machine operations that numba lacks."""
