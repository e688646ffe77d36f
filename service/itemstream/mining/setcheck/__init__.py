"""Set-Checking: the lattice of closed sets, kept current transaction by transaction."""
