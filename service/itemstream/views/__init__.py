"""Ways to count the stored baskets: by window, scope and level. No Kafka and no wall clock."""
