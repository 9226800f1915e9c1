"""Haskell exceptions: where they are thrown, what is thrown, and who can catch it."""
