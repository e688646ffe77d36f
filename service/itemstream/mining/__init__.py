"""The mining core. It knows nothing of Kafka, HTTP, clocks or metrics."""
