"""Words, colour and pages."""
