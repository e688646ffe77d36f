"""Everything that talks to Kafka: the service's two stages, and the tools around them."""
