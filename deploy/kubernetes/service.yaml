# The page and the API. Prometheus scrapes each pod, not this.
apiVersion: v1
kind: Service
metadata:
  name: itemstream
spec:
  ports:
    - name: http
      port: 9108
      targetPort: http
