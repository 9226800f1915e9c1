"""The runtime's state at a stop: threads and their waits, blocks, CAFs, stable pointers, loaded objects."""
