"""The second stage, on the thread `miner`: from the log to snapshots."""
