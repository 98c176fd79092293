# What format version 1 (commit a24f4e2) stored. Only the namespace and the ports are changed.
---
apiVersion: networking.istio.io/v1
kind: WorkloadGroup
metadata:
  name: auto
spec:
  metadata:
    labels:
      app: auto
  template: {}
status:
  conditions:
  - lastTransitionTime: "2027-01-02T08:10:57Z"
    message: 1 of 1 healthy
    observedGeneration: 1
    reason: ProbeSucceeded
    status: "True"
    type: Healthy
---
apiVersion: networking.istio.io/v1
kind: WorkloadGroup
metadata:
  annotations:
    pilot-status/min-healthy: "1"
  name: floored
spec:
  metadata:
    labels:
      app: floored
  template: {}
status:
  conditions:
  - lastTransitionTime: "2027-01-02T08:10:57Z"
    message: 1 of 1 healthy
    observedGeneration: 1
    reason: ProbeSucceeded
    status: "True"
    type: Healthy
  - lastTransitionTime: "2027-01-02T08:11:02Z"
    message: 1 of 1 held
    observedGeneration: 1
    reason: MinHealthy
    status: "True"
    type: pilot-status/Held
---
apiVersion: networking.istio.io/v1
kind: WorkloadGroup
metadata:
  name: web
spec:
  metadata:
    labels:
      app: web
  template: {}
status:
  conditions:
  - lastTransitionTime: "2027-01-02T08:11:02Z"
    message: 3 of 8 healthy
    observedGeneration: 1
    reason: Degraded
    status: "True"
    type: Healthy
  - lastTransitionTime: "2027-01-02T08:10:57Z"
    message: 1 of 8 held
    observedGeneration: 1
    reason: InvalidProbe
    status: "True"
    type: pilot-status/Held
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata:
  name: web
spec:
  hosts:
  - web.test
  ports:
  - name: http
    number: 80
    protocol: HTTP
  resolution: STATIC
  workloadSelector:
    labels:
      app: web
---
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata:
  annotations:
    pilot-status/agent-replica: pilot-status-0
    pilot-status/auto-registered: "true"
    pilot-status/group: auto
    proxy.istio.io/health-checks-enabled: "true"
  labels:
    app: auto
  name: auto-127.0.0.1
  ownerReferences:
  - apiVersion: networking.istio.io/v1
    controller: true
    kind: WorkloadGroup
    name: auto
    uid: a8b45e79-5ccf-4ab5-8bbf-8a92e483a796
spec:
  address: 127.0.0.1
  labels:
    app: auto
status:
  conditions:
  - lastProbeTime: "2027-01-02T08:10:57Z"
    lastTransitionTime: "2027-01-02T08:10:57Z"
    message: ""
    observedGeneration: 1
    reason: AgentReported
    status: "True"
    type: Healthy
---
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata:
  annotations:
    pilot-status/probe: '{periodSeconds: 1, timeoutSeconds: 20, failureThreshold:
      1, damping: false, httpGet: {port: 18080, path: /bad}}'
    proxy.istio.io/health-checks-enabled: "true"
  name: bad
spec:
  address: 127.0.0.1
  labels:
    app: web
status:
  conditions:
  - lastProbeTime: "2027-01-02T08:10:57Z"
    lastTransitionTime: "2027-01-02T08:10:57Z"
    message: 'GET http://127.0.0.1:18080/bad: status 503'
    observedGeneration: 1
    reason: BadStatus
    status: "False"
    type: Healthy
---
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata:
  annotations:
    pilot-status/probe: '{periodSeconds: 1, timeoutSeconds: 20, failureThreshold:
      1, damping: false, httpGet: {port: 18001, path: /}}'
    proxy.istio.io/health-checks-enabled: "true"
  name: closed
spec:
  address: 127.0.0.1
  labels:
    app: web
status:
  conditions:
  - lastProbeTime: "2027-01-02T08:10:57Z"
    lastTransitionTime: "2027-01-02T08:10:57Z"
    message: 'GET http://127.0.0.1:18001/: connection refused'
    observedGeneration: 1
    reason: ConnectionRefused
    status: "False"
    type: Healthy
---
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata:
  annotations:
    pilot-status/drain: kernel upgrade
    pilot-status/probe: '{periodSeconds: 1, timeoutSeconds: 20, failureThreshold:
      1, damping: false, httpGet: {port: 18080, path: /}}'
    proxy.istio.io/health-checks-enabled: "true"
  name: drained
spec:
  address: 127.0.0.1
  labels:
    app: web
status:
  conditions:
  - lastTransitionTime: "2027-01-02T08:10:57Z"
    message: 'drained: kernel upgrade'
    observedGeneration: 1
    reason: Drained
    status: "False"
    type: Healthy
---
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata:
  annotations:
    pilot-status/probe: '{periodSeconds: 1, timeoutSeconds: 20, failureThreshold:
      1, damping: false, httpGet: {port: 18080, path: /bad-floored}}'
    proxy.istio.io/health-checks-enabled: "true"
  name: floored
spec:
  address: 127.0.0.1
  labels:
    app: floored
status:
  conditions:
  - lastProbeTime: "2027-01-02T08:10:57Z"
    lastTransitionTime: "2027-01-02T08:10:57Z"
    message: GET http://127.0.0.1:18080/bad-floored succeeded
    observedGeneration: 1
    reason: ProbeSucceeded
    status: "True"
    type: Healthy
  - lastTransitionTime: "2027-01-02T08:10:58Z"
    message: 'failing, but kept in by the floor of 1 on WorkloadGroup recorded-namespace/floored;
      GET http://127.0.0.1:18080/bad-floored: status 503'
    observedGeneration: 1
    reason: MinHealthy
    status: "True"
    type: pilot-status/Held
---
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata:
  annotations:
    pilot-status/probe: '{periodSeconds: 1, timeoutSeconds: 20, failureThreshold:
      1, damping: false, httpGet: {port: 18080, httpHeaders: [{name: X-Check, value:
      deep}]}}'
    proxy.istio.io/health-checks-enabled: "true"
  name: headers
spec:
  address: 127.0.0.1
  labels:
    app: web
status:
  conditions:
  - lastProbeTime: "2027-01-02T08:10:57Z"
    lastTransitionTime: "2027-01-02T08:10:57Z"
    message: GET http://127.0.0.1:18080/ succeeded
    observedGeneration: 1
    reason: ProbeSucceeded
    status: "True"
    type: Healthy
---
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata:
  annotations:
    pilot-status/agent-replica: pilot-status-0
    pilot-status/probe: agent
    proxy.istio.io/health-checks-enabled: "true"
  name: host
spec:
  address: 127.0.0.1
  labels:
    app: host
status:
  conditions:
  - lastProbeTime: "2027-01-02T08:10:57Z"
    lastTransitionTime: "2027-01-02T08:10:57Z"
    message: ""
    observedGeneration: 1
    reason: AgentReported
    status: "True"
    type: Healthy
---
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata:
  annotations:
    pilot-status/probe: '{periodSeconds: 1, timeoutSeconds: 20, failureThreshold:
      1, damping: false, httpGet: {scheme: HTTPS, port: 18443}}'
    proxy.istio.io/health-checks-enabled: "true"
  name: https
spec:
  address: 127.0.0.1
  labels:
    app: db
status:
  conditions:
  - lastProbeTime: "2027-01-02T08:10:57Z"
    lastTransitionTime: "2027-01-02T08:10:57Z"
    message: GET https://127.0.0.1:18443/ succeeded
    observedGeneration: 1
    reason: ProbeSucceeded
    status: "True"
    type: Healthy
---
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata:
  annotations:
    proxy.istio.io/health-checks-enabled: observe
  name: implied
spec:
  address: 127.0.0.1
  ports:
    http: 18080
status:
  conditions:
  - lastProbeTime: "2027-01-02T08:10:57Z"
    lastTransitionTime: "2027-01-02T08:10:57Z"
    message: TCP connect to 127.0.0.1:18080 succeeded
    observedGeneration: 1
    reason: ProbeSucceeded
    status: "True"
    type: Healthy
---
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata:
  annotations:
    pilot-status/probe: http://:99999
    proxy.istio.io/health-checks-enabled: "true"
  name: invalid
spec:
  address: 127.0.0.1
  labels:
    app: web
status:
  conditions:
  - lastTransitionTime: "2027-01-02T08:10:57Z"
    message: 'annotation pilot-status/probe: port 99999 is not between 1 and 65535'
    observedGeneration: 1
    reason: InvalidProbe
    status: "True"
    type: pilot-status/Held
  - lastTransitionTime: "2027-01-02T08:10:57Z"
    message: 'annotation pilot-status/probe: port 99999 is not between 1 and 65535'
    observedGeneration: 1
    reason: InvalidProbe
    status: "False"
    type: Healthy
---
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata:
  annotations:
    pilot-status/probe: '{periodSeconds: 1, timeoutSeconds: 20, failureThreshold:
      1, damping: false, httpGet: {port: 18080, path: /}}'
    pilot-status/startup-probe: '{periodSeconds: 1, timeoutSeconds: 20, failureThreshold:
      1, damping: false, httpGet: {port: 18080, path: /bad}}'
    proxy.istio.io/health-checks-enabled: "true"
  name: starting
spec:
  address: 127.0.0.1
  labels:
    app: web
status:
  conditions:
  - lastProbeTime: "2027-01-02T08:10:57Z"
    lastTransitionTime: "2027-01-02T08:10:57Z"
    message: 'waiting for the startup probe: GET http://127.0.0.1:18080/bad: status
      503'
    observedGeneration: 1
    reason: Starting
    status: "False"
    type: Healthy
---
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata:
  annotations:
    pilot-status/probe: '{periodSeconds: 1, timeoutSeconds: 20, failureThreshold:
      1, damping: false, tcpSocket: {port: 18080}}'
    proxy.istio.io/health-checks-enabled: "true"
  name: tcp
spec:
  address: 127.0.0.1
  labels:
    app: db
status:
  conditions:
  - lastProbeTime: "2027-01-02T08:10:57Z"
    lastTransitionTime: "2027-01-02T08:10:57Z"
    message: TCP connect to 127.0.0.1:18080 succeeded
    observedGeneration: 1
    reason: ProbeSucceeded
    status: "True"
    type: Healthy
---
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata:
  annotations:
    pilot-status/probe: '{periodSeconds: 1, timeoutSeconds: 20, failureThreshold:
      1, damping: false, httpGet: {port: 18080, path: /web-0}}'
    proxy.istio.io/health-checks-enabled: "true"
  name: web-0
spec:
  address: 127.0.0.1
  labels:
    app: web
status:
  conditions:
  - lastProbeTime: "2027-01-02T08:10:57Z"
    lastTransitionTime: "2027-01-02T08:10:57Z"
    message: GET http://127.0.0.1:18080/web-0 succeeded
    observedGeneration: 1
    reason: ProbeSucceeded
    status: "True"
    type: Healthy
---
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata:
  annotations:
    pilot-status/probe: '{periodSeconds: 1, timeoutSeconds: 20, failureThreshold:
      1, damping: false, httpGet: {port: 18080, path: /web-1}}'
    proxy.istio.io/health-checks-enabled: "true"
  name: web-1
spec:
  address: 127.0.0.1
  labels:
    app: web
status:
  conditions:
  - lastProbeTime: "2027-01-02T08:10:57Z"
    lastTransitionTime: "2027-01-02T08:10:57Z"
    message: GET http://127.0.0.1:18080/web-1 succeeded
    observedGeneration: 1
    reason: ProbeSucceeded
    status: "True"
    type: Healthy
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata:
  annotations:
    pilot-status/probe: '{periodSeconds: 1, timeoutSeconds: 20, failureThreshold:
      1, damping: false, httpGet: {port: 18080, path: /gateway}}'
    proxy.istio.io/health-checks-enabled: "true"
  name: edge
spec:
  selector:
    app: edge
  servers:
  - hosts:
    - '*'
    port:
      name: http
      number: 80
      protocol: HTTP
status:
  conditions:
  - lastProbeTime: "2027-01-02T08:10:57Z"
    lastTransitionTime: "2027-01-02T08:10:57Z"
    message: 1 of 1 replicas up
    observedGeneration: 1
    reason: ProbeSucceeded
    status: "True"
    type: Healthy
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  annotations:
    pilot-status/probe: '{periodSeconds: 1, timeoutSeconds: 20, failureThreshold:
      1, damping: false, httpGet: {port: 18080, path: /gateway}}'
    proxy.istio.io/health-checks-enabled: "true"
  name: east
spec:
  addresses:
  - type: IPAddress
    value: 127.0.0.1
  gatewayClassName: istio-remote
  listeners:
  - allowedRoutes:
      namespaces:
        from: Same
    name: tls
    port: 15443
    protocol: TLS
    tls:
      mode: Passthrough
status:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: Waiting for controller
    reason: Pending
    status: Unknown
    type: Accepted
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: Waiting for controller
    reason: Pending
    status: Unknown
    type: Programmed
  - lastTransitionTime: "2027-01-02T08:10:57Z"
    message: 1 of 1 replicas up
    observedGeneration: 1
    reason: ProbeSucceeded
    status: "True"
    type: pilot-status/Healthy
