"""`itemstream.mine`: the command as a function, for notebooks."""
