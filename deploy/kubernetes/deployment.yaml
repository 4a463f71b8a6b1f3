# An application with paidup as its sidecar, for Kubernetes 1.29 or later. See docs/production.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: application
spec:
  replicas: 2
  selector:
    matchLabels: { app: application }
  template:
    metadata:
      labels: { app: application }
    spec:
      # The application stops first, and then paidup drains for up to 25 seconds.
      terminationGracePeriodSeconds: 60
      securityContext:
        fsGroup: 65534
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: paidup
          image: paidup
          restartPolicy: Always
          env:
            - { name: PAIDUP_UPSTREAM, value: "https://api.openai.com" }
            - name: PAIDUP_DATABASE
              valueFrom:
                secretKeyRef: { name: paidup, key: database }
          ports:
            - { name: paidup, containerPort: 8787 }
          startupProbe:
            httpGet: { path: /readyz, port: 8787 }
            periodSeconds: 1
            failureThreshold: 120
          # Not /readyz: the proxy outlives a failure of the database, and so should the pod.
          readinessProbe:
            httpGet: { path: /healthz, port: 8787 }
          livenessProbe:
            httpGet: { path: /healthz, port: 8787 }
            timeoutSeconds: 5
          resources:
            requests: { cpu: "1", memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: keys, mountPath: /keys, readOnly: true }
            - { name: index, mountPath: /data }
      containers:
        - name: application
          image: application
          env:
            - { name: OPENAI_BASE_URL, value: "http://127.0.0.1:8787/v1" }
            # The application sends this in the x-paidup-key header.
            - name: PAIDUP_KEY
              valueFrom:
                secretKeyRef: { name: paidup, key: application-key }
      volumes:
        - name: keys
          secret:
            secretName: paidup
            items: [{ key: keys.toml, path: keys.toml }]
        - name: index
          emptyDir: {}
