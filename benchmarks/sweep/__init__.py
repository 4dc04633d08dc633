"""Kernels freshly made by real compilers, with the LDS size that each compiler reports."""
