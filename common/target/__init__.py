"""A stopped process as bytes, files and registers. Nothing here knows about Haskell."""
