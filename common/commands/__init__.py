"""The commands, declared once for gdb, lldb and the shell."""
