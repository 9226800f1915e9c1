"""What is known of an executable, whatever its process is doing: its release, info tables and names."""

# printRtsInfo in rts/RtsUtils.c prints this, so every runtime holds it.
RUNTIME_ANCHOR = b'("GHC RTS", "YES")'
