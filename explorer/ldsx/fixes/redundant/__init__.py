"""`redundant-barrier`: the barriers that a proved kernel does not need.

Each is taken out of a copy of the text, which is then proved again.
"""
