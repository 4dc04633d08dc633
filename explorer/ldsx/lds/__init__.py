"""Kernels, targets, buffers and their layout."""
