"""Edits and retractions by id."""
