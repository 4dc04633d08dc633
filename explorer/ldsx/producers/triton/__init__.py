"""Triton and Gluon: TritonGPU IR, cache entries, and the Python files that they came from."""
