"""The reader of AMDGPU assembly, as compilers, people and llvm-objdump write it."""
