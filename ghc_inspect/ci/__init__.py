"""Triage with nobody at the keyboard: many cores at once, and reports for other programs."""
