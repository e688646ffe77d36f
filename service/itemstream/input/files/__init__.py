"""Reads files into the records that a topic would hold."""
