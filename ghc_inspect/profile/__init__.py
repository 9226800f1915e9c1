"""`profile` and `top`: sampling a running program from outside."""
