apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: itemstream
spec:
  maxUnavailable: 1
  # Pods that cannot finish starting are not ready, and must not block the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: itemstream
