"""Ways to count the log: scopes, ids and windows. No Kafka and no wall clock."""
