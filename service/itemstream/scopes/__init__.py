"""From the batch log's bytes to the miners: scopes, ids and windows. No Kafka and no clocks."""
