"""What an editor shows about a document, as plain data: offsets, labels, Markdown and pictures.

`describe`, `outline`, `completion` and `rename` need only the syntax tree, and answer at once.
`explain`, `hints` and `summary` analyse kernels.
"""
