"""A row of steps: diffs, breakpoints and which line became which."""
