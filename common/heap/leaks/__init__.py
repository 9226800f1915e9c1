"""Finding a leak: where the heap's objects pile up, what sort of leak that is, and how much it has grown."""
