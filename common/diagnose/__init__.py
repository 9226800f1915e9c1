"""Explaining why a process stopped."""
