"""Which GHC runtime a process has, and where its structures lie."""
