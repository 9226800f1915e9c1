"""From addresses to Haskell's names, and back."""
