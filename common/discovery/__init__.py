"""Where the runtime's structures lie in a process."""
