{{- define "pilot-status.args" -}}
- serve
- --replica-id=$(POD_NAME)
{{ include "pilot-status.scopeArgs" . }}
- --write-qps={{ .Values.writeQPS }}
- --brake-threshold={{ .Values.brakeThreshold }}
{{- if not .Values.keepConnections }}
- --keep-connections=false
{{- end }}
- --manage-entries{{ if not (include "pilot-status.managesEntries" .) }}=false{{ end }}
{{- if .Values.ambient }}
- --ambient
{{- end }}
{{- if (.Values.metrics).perEntry }}
- --metrics-per-entry
{{- end }}
{{- range .Values.allowCIDRs }}
- --allow-cidr={{ . }}
{{- end }}
{{- range .Values.allowClusterAddresses }}
- --allow-cluster-addresses={{ . }}
{{- end }}
{{- range .Values.denyCIDRs }}
- --deny-cidr={{ . }}
{{- end }}
{{- with .Values.networks }}
- {{ print "--networks=" (join "," .) | quote }}
{{- end }}
{{- with .Values.secretNamespaces }}
- --secret-namespaces={{ join "," . }}
{{- end }}
{{- if .Values.probeSecrets }}
- --probe-tls-dir=/etc/pilot-status/probes
{{- end }}
{{- range $secret, $namespaces := .Values.clientCertNamespaces }}
- {{ print "--client-cert-namespaces=" $secret "=" (join "," $namespaces) | quote }}
{{- end }}
{{- if .Values.gateways.all }}
- --all-gateways
{{- end }}
{{- if .Values.gateways.status }}
- --gateway-status
{{- end }}
{{- range .Values.gateways.controllers }}
- {{ print "--gateway-controller=" . | quote }}
{{- end }}
- --mesh-ca-address={{ include "pilot-status.caAddress" . }}
- --ca-server-name={{ include "pilot-status.caAddress" . | splitList ":" | first }}
- --mesh-token-file=/etc/pilot-status/mesh/token
- --mesh-root-file=/etc/pilot-status/mesh/root-cert.pem
{{- if .Values.agents.insecure }}
- --insecure-agents
- --grpc-addr=:15110
{{- end }}
{{- if include "pilot-status.secure" . }}
- --istioctl-addr=127.0.0.1:15012
{{- if .Values.tls.fromMesh }}
- --ca-address={{ include "pilot-status.caAddress" . }}
- --ca-token-file=/etc/pilot-status/tls/token
{{- else }}
- --tls-cert-file=/etc/pilot-status/tls/tls.crt
- --tls-key-file=/etc/pilot-status/tls/tls.key
{{- end }}
{{- range .Values.tls.trustDomains }}
- --trust-domain={{ . }}
{{- end }}
{{- if .Values.tls.clientCA.configMapName }}
- --client-ca-file=/etc/pilot-status/client-ca/{{ .Values.tls.clientCA.key }}
{{- end }}
{{- end }}
{{- range .Values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}

{{/* What tells this release's replicas and objects from another's. */}}
{{- define "pilot-status.scopeArgs" -}}
- --lease-namespace={{ .Release.Namespace }}
{{- with .Values.namespaces }}
- --namespaces={{ join "," . }}
{{- end }}
{{- with include "pilot-status.revision" . }}
- --revision={{ . }}
{{- end }}
{{- with .Values.remoteSecrets }}
- --remote-secrets={{ join "," . }}
{{- end }}
{{- end }}
