"""Scripts for the user's own Python, which has their compiler and no ldsx.

They import only each other, and need Python 3.10.
"""
