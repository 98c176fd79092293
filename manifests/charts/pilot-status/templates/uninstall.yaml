{{- /*
Hooks of `helm uninstall`. The first Job refuses it while a service depends on discovery. The second puts entries back in
rotation once the replicas have stopped, and needs an account of its own because theirs is gone by then. Neither stops a
replica, so they do no harm where a tool applies hooks as plain objects.
*/}}

{{- /* Takes root, name, hook, account, retries and args. */}}
{{- define "pilot-status.cleanupJob" }}
{{- $values := .root.Values }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .name | quote }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- include "pilot-status.labels" .root | nindent 4 }}
  annotations:
    helm.sh/hook: {{ .hook }}
    helm.sh/hook-weight: "1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: {{ .retries }}
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      # These must not match the replicas' selector.
      labels:
        {{- $own := dict "app.kubernetes.io/name" "pilot-status-cleanup" "sidecar.istio.io/inject" "false" "istio.io/dataplane-mode" "none" }}
        {{- merge $own ($values.podLabels | default dict) | toYaml | nindent 8 }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ .account | quote }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cleanup
          image: {{ include "pilot-status.image" .root | quote }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          args:
            - cleanup
            {{- range .args }}
            - {{ . }}
            {{- end }}
            {{- include "pilot-status.scopeArgs" .root | nindent 12 }}
            {{- $scope := "^--(namespaces|revision|lease-namespace)" }}
            {{- $previous := "" }}
            {{- range $values.extraArgs }}
            {{- if or (regexMatch (print $scope "(=|$)") .) (regexMatch (print $scope "$") $previous) }}
            - {{ quote . }}
            {{- end }}
            {{- $previous = . }}
            {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- with $values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- end }}

{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
{{- $name := include "pilot-status.name" . }}
{{- $replicas := include "pilot-status.serviceAccount" . }}
{{- $account := ternary (print $name "-cleanup") $replicas .Values.serviceAccount.create }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "pilot-status.labels" . | nindent 4 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
{{- end }}

{{- $role := print (include "pilot-status.qualifiedName" .) "-cleanup" }}
{{- $grant := dict "root" . "name" $role "account" $account "annotations" $hook }}
{{- $watched := include "pilot-status.cleanupRules" . }}
{{- $clusterWide := ternary (include "pilot-status.revisionRules" .) "" (ne (include "pilot-status.revision" .) "") }}
{{- range .Values.namespaces }}
{{- include "pilot-status.grant" (merge (dict "namespace" . "rules" $watched) $grant) }}
{{- else }}
{{- $clusterWide = print $watched "\n" $clusterWide }}
{{- end }}
{{- with $clusterWide }}
{{- include "pilot-status.grant" (merge (dict "rules" .) $grant) }}
{{- end }}
{{- if .Values.remoteSecrets }}
{{- include "pilot-status.grant" (merge (dict "name" (print $role "-remote") "namespace" .Release.Namespace "rules" (include "pilot-status.remoteRules" .)) $grant) }}
{{- end }}
{{- $leases := "- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}" }}
{{- include "pilot-status.grant" (merge (dict "name" (print $role "-leases") "namespace" .Release.Namespace "rules" $leases) $grant) }}

{{- include "pilot-status.cleanupJob" (dict "root" . "name" (print $name "-check") "hook" "pre-delete" "account" $replicas "retries" 0 "args" (list "--check")) }}
{{- include "pilot-status.cleanupJob" (dict "root" . "name" (print $name "-cleanup") "hook" "post-delete" "account" $account "retries" 2) }}
