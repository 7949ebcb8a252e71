# An agent, with fillgate and its browser as a sidecar. Needs Kubernetes 1.29 or later, and the two
# secrets that docs/fleets.md makes. Put your own images in.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  replicas: 3
  selector:
    matchLabels: { app: agent }
  template:
    metadata:
      labels: { app: agent }
      annotations:
        prometheus.io/scrape: 'true'
        prometheus.io/port: '9224'
    spec:
      # Either would give the agent a way to the vault.
      automountServiceAccountToken: false
      shareProcessNamespace: false
      # Links would add FILLGATE_* variables for a Service of that name.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        # A sidecar: ready before the agent starts, and stopped after it. The containers of a pod
        # share loopback, so the browser runs in here on a pipe, and has no debug port.
        - name: fillgate
          image: fillgate:0.1.0
          restartPolicy: Always
          args:
            - serve
            - --headless
            - --unattended
            - --listen=127.0.0.1:9223
            - --monitor=0.0.0.0:9224
            - --token-file=/secrets/token/token
            - --drain=20s
          env:
            - { name: FILLGATE_HOME, value: /secrets/vault }
            - { name: FILLGATE_READ_ONLY, value: 'true' }
            - { name: FILLGATE_RUNTIME_DIR, value: /tmp/fillgate }
            - { name: FILLGATE_LOG_FORMAT, value: json }
          ports:
            - { name: monitor, containerPort: 9224 }
          startupProbe:
            httpGet: { path: /readyz, port: monitor }
            periodSeconds: 1
            failureThreshold: 70
          readinessProbe:
            httpGet: { path: /readyz, port: monitor }
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: monitor }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 1Gi }
            limits: { memory: 3Gi }
          securityContext:
            runAsUser: 10001
            runAsGroup: 10001
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            # Chromium's sandbox, which keeps pages from the vault, needs user namespaces, and the
            # default profile forbids them.
            seccompProfile: { type: Unconfined }
          volumeMounts:
            - { name: vault, mountPath: /secrets/vault, readOnly: true }
            - { name: token, mountPath: /secrets/token, readOnly: true }
            - { name: scratch, mountPath: /tmp }
            - { name: shared-memory, mountPath: /dev/shm }
      containers:
        # It gets the endpoint, and no volume.
        - name: agent
          image: your-agent:latest
          env:
            - name: TOKEN
              valueFrom:
                secretKeyRef: { name: fillgate-token, key: token }
            - { name: CDP_URL, value: 'ws://127.0.0.1:9223/$(TOKEN)/devtools/browser' }
          securityContext:
            runAsUser: 10002
            runAsGroup: 10002
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
      volumes:
        - name: vault
          secret: { secretName: fillgate-vault, defaultMode: 288 } # 0440
        - name: token
          secret: { secretName: fillgate-token, defaultMode: 288 }
        - name: scratch
          emptyDir: {}
        - name: shared-memory
          emptyDir: { medium: Memory, sizeLimit: 1Gi }
