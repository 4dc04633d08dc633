"""Steps that a compiler makes on request, down to ISA."""
