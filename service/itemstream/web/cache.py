"""The cache, which the API shares with the output layer."""

from itemstream.output.cache import Cache, Same

__all__ = ["Cache", "Same"]
