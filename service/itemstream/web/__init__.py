"""The live page, the read-only API, the metrics and the probes, on one port."""
