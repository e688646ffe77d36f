"""The contract between the two stages: what intake writes, and the miner reads."""
