"""The part of ldsx that talks to a GPU. Every bundle carries a copy of this package.

It runs on whatever machine has the GPU, so it needs only Python 3.9 and NumPy, and it imports
nothing from the rest of ldsx.
"""
