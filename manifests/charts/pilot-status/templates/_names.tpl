{{/* The longest suffix, "-metrics", must still fit in a Service's name. */}}
{{- define "pilot-status.name" -}}
{{ .Release.Name | trunc 55 | trimSuffix "-" }}
{{- end }}

{{/* Cluster-scoped objects, and Roles in other namespaces, must not collide with those of a namesake release. */}}
{{- define "pilot-status.qualifiedName" -}}
{{ include "pilot-status.name" . }}-{{ .Release.Namespace }}
{{- end }}

{{- define "pilot-status.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "pilot-status.name" .) }}
{{- end }}

{{- define "pilot-status.selector" -}}
app.kubernetes.io/name: pilot-status
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "pilot-status.labels" -}}
{{ include "pilot-status.selector" . }}
app.kubernetes.io/part-of: istio
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "pilot-status.metadata" -}}
name: {{ include "pilot-status.name" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "pilot-status.labels" . | nindent 2 }}
{{- end }}

{{- define "pilot-status.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ include "pilot-status.text" .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* A value that Helm may have read as a number, such as the tag 20260101, as it was typed. */}}
{{- define "pilot-status.text" -}}
{{ if kindIs "float64" . }}{{ int64 . }}{{ else if not (kindIs "invalid" .) }}{{ . }}{{ end }}
{{- end }}

{{- define "pilot-status.revision" -}}
{{ include "pilot-status.text" .Values.revision }}
{{- end }}

{{/* Not empty unless manageEntries is false. `helm upgrade --reuse-values` may leave it unset. */}}
{{- define "pilot-status.managesEntries" -}}
{{ if ne (toString .Values.manageEntries) "false" }}true{{ end }}
{{- end }}

{{/* Not empty if there is a TLS port. */}}
{{- define "pilot-status.secure" -}}
{{ if or .Values.tls.secretName .Values.tls.fromMesh }}true{{ end }}
{{- end }}

{{- define "pilot-status.caAddress" -}}
{{- $revision := include "pilot-status.revision" . | default "default" -}}
{{ .Values.tls.caAddress | default (printf "istiod%s.istio-system.svc:15012" (ternary "" (print "-" $revision) (eq $revision "default"))) }}
{{- end }}

{{/* istioctl looks only at pods of the revision that it is asked about. */}}
{{- define "pilot-status.podLabels" -}}
{{- $revision := include "pilot-status.text" (.Values.istioctl).revision | default (include "pilot-status.revision" .) | default "default" -}}
{{- $found := ternary (dict "app" "pilot-status" "istio.io/rev" $revision) dict (ne (include "pilot-status.secure" .) "") -}}
{{- with merge dict (.Values.podLabels | default dict) $found }}{{ toYaml . }}{{ end }}
{{- end }}
