# For docker-compose.yml, and for any instances at fixed addresses: list them all as targets.
# The alerts and the dashboard take one job to be one deployment, named itemstream or itemstream-*.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: itemstream
    static_configs:
      - targets: ["itemstream:9108"]
