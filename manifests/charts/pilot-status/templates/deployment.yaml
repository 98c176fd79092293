apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "pilot-status.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "pilot-status.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "pilot-status.labels" . | nindent 8 }}
        # Behind a proxy, probes would test the proxy, and would never reach an entry that is out of rotation.
        sidecar.istio.io/inject: "false"
        istio.io/dataplane-mode: none
        {{- with include "pilot-status.podLabels" . }}
        {{- . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "pilot-status.serviceAccount" . | quote }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: pilot-status
          image: {{ include "pilot-status.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            {{- include "pilot-status.args" . | nindent 12 }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: POD_UID
              valueFrom:
                fieldRef: {fieldPath: metadata.uid}
            # The heap is mostly the fleet itself, so it need not double between collections.
            - {name: GOGC, value: "33"}
            {{- if ((.Values.resources).limits).memory }}
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
            {{- end }}
          ports:
            - {name: http-monitoring, containerPort: 15114}
            {{- if .Values.agents.insecure }}
            - {name: grpc-ads, containerPort: 15110}
            {{- end }}
            {{- if include "pilot-status.secure" . }}
            - {name: tls-ads, containerPort: 15112}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: http-monitoring}
            periodSeconds: 3
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http-monitoring}
            timeoutSeconds: 5
            failureThreshold: 6
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            {{- if include "pilot-status.secure" . }}
            - {name: tls, mountPath: /etc/pilot-status/tls, readOnly: true}
            {{- if .Values.tls.clientCA.configMapName }}
            - {name: client-ca, mountPath: /etc/pilot-status/client-ca, readOnly: true}
            {{- end }}
            {{- end }}
            {{- range $i, $secret := .Values.probeSecrets }}
            - {name: probe-{{ $i }}, mountPath: /etc/pilot-status/probes/{{ $secret }}, readOnly: true}
            {{- end }}
            - {name: mesh, mountPath: /etc/pilot-status/mesh, readOnly: true}
      volumes:
        {{- if include "pilot-status.secure" . }}
        - name: tls
          {{- if .Values.tls.fromMesh }}
          projected:
            sources:
              - serviceAccountToken: {audience: istio-ca, path: token}
          {{- else }}
          secret: {secretName: {{ quote .Values.tls.secretName }}}
          {{- end }}
        {{- with .Values.tls.clientCA.configMapName }}
        - name: client-ca
          configMap: {name: {{ quote . }}}
        {{- end }}
        {{- end }}
        {{- range $i, $secret := .Values.probeSecrets }}
        # A missing Secret holds only the probes that name it, instead of keeping every replica from starting.
        - name: probe-{{ $i }}
          secret: {secretName: {{ quote $secret }}, optional: true}
        {{- end }}
        # For probes over mesh TLS. The pods start without the root, which istiod may publish later.
        - name: mesh
          projected:
            sources:
              - serviceAccountToken: {audience: istio-ca, path: token}
              - configMap: {name: istio-ca-root-cert, optional: true}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "pilot-status.selector" . | nindent 14 }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
