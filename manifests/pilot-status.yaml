---
# Source: pilot-status/templates/networkpolicy.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: "pilot-status"
  namespace: "istio-system"
  labels:
    app.kubernetes.io/name: pilot-status
    app.kubernetes.io/instance: "pilot-status"
    app.kubernetes.io/part-of: istio
    app.kubernetes.io/version: "0.1.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: pilot-status
      app.kubernetes.io/instance: "pilot-status"
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 15114

---
# Source: pilot-status/templates/poddisruptionbudget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "pilot-status"
  namespace: "istio-system"
  labels:
    app.kubernetes.io/name: pilot-status
    app.kubernetes.io/instance: "pilot-status"
    app.kubernetes.io/part-of: istio
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: pilot-status
      app.kubernetes.io/instance: "pilot-status"

---
# Source: pilot-status/templates/serviceaccount.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "pilot-status"
  namespace: "istio-system"
  labels:
    app.kubernetes.io/name: pilot-status
    app.kubernetes.io/instance: "pilot-status"
    app.kubernetes.io/part-of: istio
    app.kubernetes.io/version: "0.1.0"

---
# Source: pilot-status/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "pilot-status-istio-system"
  labels:
    app.kubernetes.io/name: pilot-status
    app.kubernetes.io/instance: "pilot-status"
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
  # The addresses that probes may not reach.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  # Whether the mesh has ambient callers, and which network this is.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # Gateway health: which classes are Istio's.
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gatewayclasses]
    verbs: [list, watch]
---
# Source: pilot-status/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "pilot-status-istio-system"
  labels:
    app.kubernetes.io/name: pilot-status
    app.kubernetes.io/instance: "pilot-status"
    app.kubernetes.io/part-of: istio
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "pilot-status-istio-system"
subjects:
  - kind: ServiceAccount
    name: "pilot-status"
    namespace: "istio-system"
---
# Source: pilot-status/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "pilot-status-istio-system-leases"
  namespace: "istio-system"
  labels:
    app.kubernetes.io/name: pilot-status
    app.kubernetes.io/instance: "pilot-status"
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
  name: "pilot-status-istio-system-leases"
  namespace: "istio-system"
  labels:
    app.kubernetes.io/name: pilot-status
    app.kubernetes.io/instance: "pilot-status"
    app.kubernetes.io/part-of: istio
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "pilot-status-istio-system-leases"
subjects:
  - kind: ServiceAccount
    name: "pilot-status"
    namespace: "istio-system"

---
# Source: pilot-status/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: pilot-status-metrics
  namespace: "istio-system"
  labels:
    app.kubernetes.io/name: pilot-status
    app.kubernetes.io/instance: "pilot-status"
    app.kubernetes.io/part-of: istio
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: pilot-status
    app.kubernetes.io/instance: "pilot-status"
  ports:
    - {name: http-monitoring, port: 15114, targetPort: http-monitoring}

---
# Source: pilot-status/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "pilot-status"
  namespace: "istio-system"
  labels:
    app.kubernetes.io/name: pilot-status
    app.kubernetes.io/instance: "pilot-status"
    app.kubernetes.io/part-of: istio
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: pilot-status
      app.kubernetes.io/instance: "pilot-status"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pilot-status
        app.kubernetes.io/instance: "pilot-status"
        app.kubernetes.io/part-of: istio
        app.kubernetes.io/version: "0.1.0"
        # Behind a proxy, probes would test the proxy, and would never reach an entry that is out of rotation.
        sidecar.istio.io/inject: "false"
        istio.io/dataplane-mode: none
    spec:
      serviceAccountName: "pilot-status"
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: pilot-status
          image: "pilot-status:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --replica-id=$(POD_NAME)
            - --lease-namespace=istio-system
            - --write-qps=1000
            - --brake-threshold=0.8
            - --manage-entries
            - --mesh-ca-address=istiod.istio-system.svc:15012
            - --ca-server-name=istiod.istio-system.svc
            - --mesh-token-file=/etc/pilot-status/mesh/token
            - --mesh-root-file=/etc/pilot-status/mesh/root-cert.pem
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
            - {name: http-monitoring, containerPort: 15114}
          readinessProbe:
            httpGet: {path: /readyz, port: http-monitoring}
            periodSeconds: 3
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http-monitoring}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: mesh, mountPath: /etc/pilot-status/mesh, readOnly: true}
      volumes:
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
              app.kubernetes.io/name: pilot-status
              app.kubernetes.io/instance: "pilot-status"
