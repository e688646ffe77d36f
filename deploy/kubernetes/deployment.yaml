# Not a StatefulSet: the state is in Kafka, and the folder is only scratch space.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: itemstream
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    spec:
      automountServiceAccountToken: false
      # Or the Service's name would put ITEMSTREAM_PORT and its like among the settings.
      enableServiceLinks: false
      # A clean stop publishes and writes a checkpoint to Kafka.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: itemstream
      containers:
        - name: itemstream
          image: itemstream
          args: [serve]
          envFrom:
            - configMapRef:
                name: itemstream
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            # Where other pods send queries for the scopes that this one owns.
            - name: ITEMSTREAM_HTTP_URL
              value: http://$(POD_IP):9108
          ports:
            - name: http
              containerPort: 9108
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 3
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # No CPU limit: throttling delays heartbeats, and a pod that misses them loses its scopes.
          resources:
            requests: {cpu: "1", memory: 3Gi, ephemeral-storage: 2Gi}
            limits: {memory: 6Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: state, mountPath: /var/lib/itemstream}
            - {name: tmp, mountPath: /tmp}
            - {name: secrets, mountPath: /etc/itemstream/secrets, readOnly: true}
      volumes:
        - name: state
          emptyDir: {}
        - name: tmp
          emptyDir: {}
        - name: secrets
          secret:
            secretName: itemstream
            defaultMode: 0440
