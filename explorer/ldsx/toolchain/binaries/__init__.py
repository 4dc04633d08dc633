"""Compiled files, as text: code objects, the libraries that hold them, and LLVM bitcode."""
