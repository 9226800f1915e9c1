"""Which GHC runtime a process has, and where its structures lie."""

# printRtsInfo in rts/RtsUtils.c prints this, so every runtime holds it.
RUNTIME_ANCHOR = b'("GHC RTS", "YES")'
