{{- /* A role and its binding. Takes root, name, rules and, unless it is cluster-wide, namespace. An account replaces ours, and annotations are optional. */}}
{{- define "pilot-status.grant" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ .name | quote }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "pilot-status.labels" .root | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
rules:
  {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ .name | quote }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "pilot-status.labels" .root | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ .account | default (include "pilot-status.serviceAccount" .root) | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- $name := include "pilot-status.qualifiedName" . }}
{{- $watched := include "pilot-status.watchedRules" . }}
{{- $clusterWide := include "pilot-status.clusterRules" . }}
{{- range .Values.namespaces }}
{{- include "pilot-status.grant" (dict "root" $ "name" $name "namespace" . "rules" $watched) }}
{{- else }}
{{- $clusterWide = print $watched $clusterWide }}
{{- end }}
{{- with $clusterWide }}
{{- include "pilot-status.grant" (dict "root" $ "name" $name "rules" .) }}
{{- end }}
{{- if .Values.remoteSecrets }}
{{- include "pilot-status.grant" (dict "root" . "name" (print $name "-remote") "namespace" .Release.Namespace "rules" (include "pilot-status.remoteRules" .)) }}
{{- end }}
{{- range .Values.secretNamespaces }}
{{- include "pilot-status.grant" (dict "root" $ "name" (print $name "-secrets") "namespace" . "rules" (include "pilot-status.secretRules" $)) }}
{{- end }}
{{- $leases := include "pilot-status.leaseRules" . }}
{{- include "pilot-status.grant" (dict "root" . "name" (print $name "-leases") "namespace" .Release.Namespace "rules" $leases) }}
