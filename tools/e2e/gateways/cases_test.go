package gateways

// ownCases go beyond the conformance manifests, for the comparison with istiod. The label
// "front" names the Service to make for a Gateway, or is "none".
const ownCases = `
{apiVersion: v1, kind: Namespace, metadata: {name: own}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: own, name: cart}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: own, name: empty}, spec: {ports: [{port: 80}]}}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {namespace: own, name: legacy}
spec: {hosts: [legacy.example], resolution: STATIC, ports: [{name: http, number: 80, protocol: HTTP}], endpoints: [{address: 192.0.2.9}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {namespace: own, name: waypoint, labels: {front: waypoint}}
spec: {gatewayClassName: istio-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {namespace: own, name: east-west, labels: {front: east-west}}
spec:
  gatewayClassName: istio-east-west
  listeners:
  - {name: mesh, port: 15008, protocol: HBONE, tls: {mode: Terminate, options: {gateway.istio.io/tls-terminate-mode: ISTIO_MUTUAL}}}
  - {name: api, port: 6443, protocol: TLS, tls: {mode: Passthrough}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {namespace: own, name: remote, labels: {front: none}}
spec: {gatewayClassName: istio-remote, addresses: [{value: 192.0.2.7}], listeners: [{name: tls, port: 15443, protocol: TLS, tls: {mode: Passthrough}}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {namespace: own, name: renamed, labels: {front: other-name}, annotations: {gateway.istio.io/name-override: other-name, networking.istio.io/address-type: IPAddress}}
spec: {gatewayClassName: istio, listeners: [{name: http, port: 80, protocol: HTTP}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {namespace: own, name: undeployed, labels: {front: none}}
spec: {gatewayClassName: istio, listeners: [{name: http, port: 80, protocol: HTTP}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {namespace: own, name: scaled-to-zero, labels: {front: none}}
spec: {gatewayClassName: istio, addresses: [{type: Hostname, value: empty}], listeners: [{name: http, port: 80, protocol: HTTP}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {namespace: own, name: wrong-port, labels: {front: none}}
spec: {gatewayClassName: istio, addresses: [{type: Hostname, value: other-name}], listeners: [{name: http, port: 81, protocol: HTTP}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {namespace: own, name: on-vms, labels: {front: none}}
spec: {gatewayClassName: istio, addresses: [{type: Hostname, value: legacy.example}], listeners: [{name: http, port: 80, protocol: HTTP}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {namespace: own, name: two-ips, labels: {front: none}}
spec: {gatewayClassName: istio, addresses: [{value: 192.0.2.1}, {value: 192.0.2.2}], listeners: [{name: http, port: 80, protocol: HTTP}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {namespace: own, name: clash}
spec: {gatewayClassName: istio, listeners: [{name: http, port: 80, protocol: HTTP}, {name: tcp, port: 80, protocol: TCP}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {namespace: own, name: many-parents}
spec:
  parentRefs:
  - {name: clash, sectionName: tcp}
  - {name: waypoint}
  - {name: remote}
  - {name: two-ips}
  - {name: absent}
  - {name: undeployed}
  - {group: "", kind: Service, name: no-such-service}
  - {group: networking.istio.io, kind: ServiceEntry, name: legacy}
  rules: [{backendRefs: [{group: networking.istio.io, kind: Hostname, name: legacy.example, port: 80}, {name: unused, port: 80, weight: 0}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {namespace: own, name: extension}
spec: {parentRefs: [{name: clash}], rules: [{filters: [{type: ExtensionRef, extensionRef: {group: example.com, kind: Filter, name: f}}]}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {namespace: own, name: host-as-service}
spec: {parentRefs: [{name: clash}], rules: [{backendRefs: [{name: cart.own.svc.cluster.local, port: 80}]}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata: {namespace: own, name: lost-mirror}
spec:
  parentRefs: [{name: clash}]
  rules: [{filters: [{type: RequestMirror, requestMirror: {backendRef: {name: absent, port: 80}}}], backendRefs: [{name: cart, port: 80}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: TLSRoute
metadata: {namespace: own, name: through-east-west}
spec: {parentRefs: [{name: east-west}], hostnames: [api.example], rules: [{backendRefs: [{name: cart, port: 80}]}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: {namespace: own, name: on-a-waypoint}
spec: {parentRef: {name: waypoint}, listeners: [{name: mesh, port: 15008, protocol: HTTP}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {namespace: own, name: lost}
spec: {targetRefs: [{group: "", kind: Service, name: cart, sectionName: absent}], validation: {hostname: cart.example, wellKnownCACertificates: System}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {namespace: own, name: on-vms}
spec:
  targetRefs: [{group: networking.istio.io, kind: ServiceEntry, name: legacy, sectionName: http}]
  validation: {hostname: legacy.example, wellKnownCACertificates: System}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {namespace: own, name: ignored, annotations: {istio.io/ignore-policy-attachment: "true"}}
spec: {targetRefs: [{group: "", kind: Service, name: empty}], validation: {hostname: empty.example, wellKnownCACertificates: System}}
`
