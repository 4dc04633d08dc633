"""From each syntax to `Instr`: custom MLIR, generic MLIR and LLVM IR."""
