"""Watching a command and its descendants for crashes, on Linux."""
