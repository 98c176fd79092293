# Values for Istio's stock istiod chart that run pilot-status in istiod's pod, as a native sidecar.
# Apply rbac.yaml first: a sidecar that cannot start keeps istiod from starting, and one that crashes makes it unready.
initContainers:
  - name: pilot-status
    image: pilot-status:0.1.0 # Name the image that you pushed.
    restartPolicy: Always
    args:
      - serve
      - --replica-id=$(POD_NAME)
      - --lease-namespace={{ .Release.Namespace }}
      - --revision={{ .Values.revision | default "default" }}
      # Probes over mesh TLS, with a certificate from the istiod in this pod.
      - --mesh-ca-address=localhost:15012
      - --ca-server-name=istiod.{{ .Release.Namespace }}.svc
      - --mesh-token-file=/var/run/secrets/tokens/istio-token
      - --mesh-root-file=/var/run/secrets/istiod/ca/root-cert.pem
      # The TLS ports, for agents and istioctl, with a certificate from the same istiod.
      - --ca-address=localhost:15012
      - --ca-token-file=/var/run/secrets/tokens/istio-token
      - --client-ca-file=/var/run/secrets/istiod/ca/root-cert.pem
      - --istioctl-addr=127.0.0.1:15113
    # Both volumes are those of Istio's chart.
    volumeMounts:
      - {name: istio-token, mountPath: /var/run/secrets/tokens, readOnly: true}
      - {name: istio-csr-ca-configmap, mountPath: /var/run/secrets/istiod/ca, readOnly: true}
    env:
      - name: POD_NAME
        valueFrom:
          fieldRef: {fieldPath: metadata.name}
      - name: POD_UID
        valueFrom:
          fieldRef: {fieldPath: metadata.uid}
      # The heap is mostly the fleet itself, so it need not double between collections.
      - {name: GOGC, value: "33"}
      - name: GOMEMLIMIT
        valueFrom:
          resourceFieldRef: {resource: limits.memory, divisor: "1"}
    ports:
      - {name: http-status, containerPort: 15114}
    # There is no readiness or startup probe, because istiod would wait on either.
    livenessProbe:
      httpGet: {path: /healthz, port: 15114}
      timeoutSeconds: 5
      failureThreshold: 6
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 1Gi}
    securityContext:
      runAsNonRoot: true
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
