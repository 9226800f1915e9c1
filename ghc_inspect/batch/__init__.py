"""Answering one command in a gdb or lldb that the shell command starts in batch mode."""
