"""Samples of a running program's stacks."""
