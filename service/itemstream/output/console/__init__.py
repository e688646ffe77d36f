"""Reports on a terminal, as tables, JSON Lines or CSV."""
