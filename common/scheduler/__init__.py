"""Haskell threads, and what they wait for."""
