"""The Numba kernels that inference runs on."""
