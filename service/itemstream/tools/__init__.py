"""The commands that work on a deployment's topics from outside."""
