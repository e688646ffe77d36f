# For a Prometheus inside the cluster, with the right to list and watch pods.
# It scrapes pods that are not ready too, since those are the ones to look at.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: itemstream
    kubernetes_sd_configs:
      - role: pod
        selectors:
          - role: pod
            label: app.kubernetes.io/name=itemstream
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_container_port_name]
        regex: http
        action: keep
      # One deployment a namespace, so that a healthy one cannot hide another that has stopped.
      - source_labels: [__meta_kubernetes_namespace]
        replacement: itemstream-$1
        target_label: job
      - source_labels: [__meta_kubernetes_pod_name]
        target_label: instance
