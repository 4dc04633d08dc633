"""Kernels, with their launches, buffers and layout."""
