"""Following the exceptions of a live process, on Linux."""
