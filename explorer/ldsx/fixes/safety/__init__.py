"""What holds for every argument, workgroup and datum: the preconditions of the fixes."""
