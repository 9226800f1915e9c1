"""Setting up gdb and lldb. This package runs before any dependency is installed, so it imports none."""
