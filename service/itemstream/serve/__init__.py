"""The service: its two stages, and how they start, stop and recover."""
