"""What Python users import: `mine` and `Miner`, with frames and HTML for notebooks."""
