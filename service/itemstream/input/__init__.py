"""Turns records and files, as shops send them, into events."""
