"""Reading a running Linux process through /proc and ptrace, without changing what it does."""
