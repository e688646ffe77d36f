"""Kafka's client with safe defaults, and every patch that it needs."""
