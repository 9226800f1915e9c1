"""What the storage manager keeps beside closures: blocks, CAFs, stable pointers and cost centres."""
