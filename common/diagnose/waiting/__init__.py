"""What a blocked thread waits for, in its library's terms, and who could end the wait."""
