{{/* What is granted in each watched namespace. */}}
{{- define "pilot-status.watchedRules" -}}
# Workload health.
- apiGroups: [networking.istio.io]
  resources: [workloadentries, workloadgroups, serviceentries]
  verbs: [get, list, watch]
- apiGroups: [networking.istio.io]
  resources: [workloadentries/status, workloadgroups/status, serviceentries/status]
  verbs: [patch]
# Kubernetes Services that select entries, and whether they have pods too.
- apiGroups: [""]
  resources: [services]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [services/status]
  verbs: [patch]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list, watch]
# The pods of ServiceEntries and of gateways, and the addresses that probes may not reach.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create, list]
{{- if .Values.gateways.enabled }}
# Gateway health.
- apiGroups: [networking.istio.io, gateway.networking.k8s.io]
  resources: [gateways]
  verbs: [get, list, watch]
- apiGroups: [networking.istio.io, gateway.networking.k8s.io]
  resources: [gateways/status]
  verbs: [patch]
{{- end }}
{{- if .Values.gateways.status }}
# Gateway API status.
- apiGroups: [gateway.networking.k8s.io]
  resources: [httproutes, grpcroutes, tlsroutes, tcproutes, listenersets, backendtlspolicies]
  verbs: [get, list, watch]
- apiGroups: [gateway.networking.k8s.io]
  resources: [referencegrants]
  verbs: [list, watch]
- apiGroups: [gateway.networking.k8s.io]
  resources: [httproutes/status, grpcroutes/status, tlsroutes/status, tcproutes/status, listenersets/status, backendtlspolicies/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [list, watch]
{{- end }}
{{- if or (include "pilot-status.secure" .) .Values.agents.insecure }}
# Agents: an annotation says which replica holds an entry's agent.
- apiGroups: [networking.istio.io]
  resources: [workloadentries]
  verbs: [patch]
{{- end }}
{{- if include "pilot-status.managesEntries" . }}
# Managed entries: enforcing a service's members, discovery, and labels.
- apiGroups: [networking.istio.io]
  resources: [workloadentries]
  verbs: [create, patch, delete]
# Clearing the annotations of a service's drain when it ends.
- apiGroups: [networking.istio.io]
  resources: [workloadgroups, serviceentries]
  verbs: [patch]
- apiGroups: [""]
  resources: [services]
  verbs: [patch]
{{- end }}
{{- if include "pilot-status.secure" . }}
# Agents: a stream ends when its service account is deleted.
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [list, watch]
{{- end }}
{{- if .Values.agents.autoRegistration }}
# Auto-registration.
- apiGroups: [networking.istio.io]
  resources: [workloadentries]
  verbs: [create, delete]
{{- end }}
{{- end }}

{{/* What no Role can grant. With namespaces listed, none of it is granted by default. */}}
{{- define "pilot-status.clusterRules" -}}
{{- if not .Values.namespaces }}
# The addresses that probes may not reach.
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
# Whether the mesh has ambient callers, and which network this is.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
{{- end }}
{{- if or (include "pilot-status.revision" .) .Values.gateways.status }}
{{ include "pilot-status.revisionRules" . }}
{{- end }}
{{- if .Values.gateways.status }}
# GatewayClass status.
- apiGroups: [gateway.networking.k8s.io]
  resources: [gatewayclasses]
  verbs: [get, list, watch]
- apiGroups: [gateway.networking.k8s.io]
  resources: [gatewayclasses/status]
  verbs: [patch]
{{- else if and .Values.gateways.enabled (or (not .Values.namespaces) .Values.gateways.readClasses) }}
# Gateway health: which classes are Istio's.
- apiGroups: [gateway.networking.k8s.io]
  resources: [gatewayclasses]
  verbs: [list, watch]
{{- end }}
{{- if include "pilot-status.secure" . }}
# The TLS port: who a caller is, and what it may see.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end }}
{{- end }}

{{- define "pilot-status.revisionRules" -}}
# Revisions: namespace labels, revision tags and the default revision.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  verbs: [list, watch]
{{- end }}

{{/* What the Job that follows an uninstall is granted in each watched namespace. */}}
{{- define "pilot-status.cleanupRules" -}}
- apiGroups: [networking.istio.io]
  resources: [workloadentries, workloadgroups, serviceentries]
  verbs: [list, watch]
- apiGroups: [networking.istio.io]
  resources: [workloadentries, workloadentries/status, workloadgroups/status, serviceentries/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [services]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [services/status]
  verbs: [patch]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list, watch]
{{- if .Values.gateways.enabled }}
- apiGroups: [networking.istio.io, gateway.networking.k8s.io]
  resources: [gateways]
  verbs: [list, watch]
- apiGroups: [networking.istio.io, gateway.networking.k8s.io]
  resources: [gateways/status]
  verbs: [patch]
{{- end }}
{{- end }}

{{/* What is granted on remoteSecrets, which must not be empty: a rule without names covers every Secret. */}}
{{- define "pilot-status.remoteRules" -}}
# Withdrawing remote clusters.
- apiGroups: [""]
  resources: [secrets]
  resourceNames: {{ toJson .Values.remoteSecrets }}
  verbs: [get, patch]
{{- end }}

{{/* What is granted in each of secretNamespaces. */}}
{{- define "pilot-status.secretRules" -}}
# Probes' Secrets. Only the labelled ones are asked for, but a rule cannot name a label.
- apiGroups: [""]
  resources: [secrets]
  verbs: [list, watch]
{{- end }}

{{/* What is granted in the release's own namespace. */}}
{{- define "pilot-status.leaseRules" -}}
# Each replica holds a Lease, watches the others' and clears away those of the dead.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list, watch, create, update, delete]
{{- end }}

{{/* What a caller must be able to list, to see all that istioctl can show. */}}
{{- define "pilot-status.readerRules" -}}
- apiGroups: [networking.istio.io]
  resources: [workloadentries, workloadgroups, serviceentries, gateways]
  verbs: [list]
- apiGroups: [gateway.networking.k8s.io]
  resources: [gateways]
  verbs: [list]
{{- end }}
