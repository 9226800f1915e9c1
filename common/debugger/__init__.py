"""What the debuggers' own commands need: frames for `bt`, and addresses for breakpoints."""
