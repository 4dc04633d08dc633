"""Reading LLVM IR."""
