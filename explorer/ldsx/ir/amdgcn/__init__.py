"""What AMDGPU instructions mean, and their lifting to `Instr`s."""
