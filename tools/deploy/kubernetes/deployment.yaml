# One group: an active node and its standby.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: muster
spec:
  replicas: 2
  # A standby is never ready, so an update that waited for a new pod to be ready would never end.
  # All the new pods start at once instead, while `preStop` keeps the old ones serving.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 100%
      maxUnavailable: 100%
  # This value means no deadline.
  progressDeadlineSeconds: 2147483647
  selector:
    matchLabels:
      app.kubernetes.io/name: muster
  template:
    metadata:
      labels:
        app.kubernetes.io/name: muster
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The wait in `preStop`, and then the drain.
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: muster
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: muster
          image: muster
          args: [serve, --config, /etc/muster/muster.toml, --log-format, json]
          env:
            - name: MUSTER_SECRET
              valueFrom:
                secretKeyRef: { name: muster, key: signing-secret }
            - name: MUSTER_POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: { name: muster, key: postgres-password }
          readinessProbe:
            httpGet: { path: /readyz, port: 7440, scheme: HTTPS }
            # Callers who come through the Service wait this much longer for a takeover.
            periodSeconds: 1
            timeoutSeconds: 2
            failureThreshold: 2
          livenessProbe:
            httpGet: { path: /healthz, port: 7440, scheme: HTTPS }
            periodSeconds: 10
            timeoutSeconds: 6
            failureThreshold: 6
          lifecycle:
            preStop:
              exec:
                command: [sleep, "60"]
          # Whole cores with equal limits, so that the kubelet's static policy can reserve them.
          resources:
            requests: { cpu: "2", memory: 4Gi }
            limits: { cpu: "2", memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: configuration, mountPath: /etc/muster, readOnly: true }
            - { name: secrets, mountPath: /run/muster/secrets, readOnly: true }
            - { name: tls, mountPath: /run/muster/tls, readOnly: true }
            - { name: data, mountPath: /var/lib/muster }
      volumes:
        - name: configuration
          configMap: { name: muster }
        - name: secrets
          secret:
            secretName: muster
            items: [{ key: valkey-password, path: valkey-password }]
        - name: tls
          secret: { secretName: muster-tls }
        - name: data
          emptyDir: {}
