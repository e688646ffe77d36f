"""What a deployment keeps in Kafka about its own log."""
