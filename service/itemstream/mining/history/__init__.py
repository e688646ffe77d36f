"""The transactions that a model may have to read again."""
