"""Recounts published snapshots from the log, with none of the miner's code."""
