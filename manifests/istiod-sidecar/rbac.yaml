---
# Source: pilot-status/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "pilot-status-sidecar-istio-system"
  labels:
    app.kubernetes.io/name: pilot-status
    app.kubernetes.io/instance: "pilot-status-sidecar"
    app.kubernetes.io/part-of: istio
    app.kubernetes.io/version: "0.1.0"
rules:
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
  # Gateway health.
  - apiGroups: [networking.istio.io, gateway.networking.k8s.io]
    resources: [gateways]
    verbs: [get, list, watch]
  - apiGroups: [networking.istio.io, gateway.networking.k8s.io]
    resources: [gateways/status]
    verbs: [patch]
  # Agents: an annotation says which replica holds an entry's agent.
  - apiGroups: [networking.istio.io]
    resources: [workloadentries]
    verbs: [patch]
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
  # Agents: a stream ends when its service account is deleted.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [list, watch]
  # The addresses that probes may not reach.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  # Whether the mesh has ambient callers, and which network this is.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # Revisions: namespace labels, revision tags and the default revision.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list, watch]
  # Gateway health: which classes are Istio's.
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gatewayclasses]
    verbs: [list, watch]
  # The TLS port: who a caller is, and what it may see.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
# Source: pilot-status/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "pilot-status-sidecar-istio-system"
  labels:
    app.kubernetes.io/name: pilot-status
    app.kubernetes.io/instance: "pilot-status-sidecar"
    app.kubernetes.io/part-of: istio
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "pilot-status-sidecar-istio-system"
subjects:
  - kind: ServiceAccount
    name: "istiod"
    namespace: "istio-system"
---
# Source: pilot-status/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "pilot-status-sidecar-istio-system-leases"
  namespace: "istio-system"
  labels:
    app.kubernetes.io/name: pilot-status
    app.kubernetes.io/instance: "pilot-status-sidecar"
    app.kubernetes.io/part-of: istio
    app.kubernetes.io/version: "0.1.0"
rules:
  # Each replica holds a Lease, watches the others' and clears away those of the dead.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch, create, update, delete]
---
# Source: pilot-status/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "pilot-status-sidecar-istio-system-leases"
  namespace: "istio-system"
  labels:
    app.kubernetes.io/name: pilot-status
    app.kubernetes.io/instance: "pilot-status-sidecar"
    app.kubernetes.io/part-of: istio
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "pilot-status-sidecar-istio-system-leases"
subjects:
  - kind: ServiceAccount
    name: "istiod"
    namespace: "istio-system"
