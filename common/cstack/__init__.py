"""C stacks, and the Haskell code that runs on them."""
