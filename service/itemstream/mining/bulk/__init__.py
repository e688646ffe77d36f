"""Closed sets mined from all of history at once, where they are too many to step through."""
