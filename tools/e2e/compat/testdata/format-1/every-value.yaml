# Values of this version, set to something other than their defaults.
image: {repository: registry.example.com/status, tag: v7, pullPolicy: Always}
imagePullSecrets: [{name: pull}]
replicas: 3
namespaces: [shop, bank]
revision: blue
allowCIDRs: [10.0.0.0/8]
denyCIDRs: [10.9.0.0/16]
probeSecrets: [probe-ca]
writeQPS: 70
brakeThreshold: 0.6
gateways: {all: true, readClasses: true, status: true, controllers: [example.com/gateway]}
agents: {autoRegistration: true, insecure: true}
tls:
  secretName: serving
  clientCA: {configMapName: roots, key: roots.pem}
  trustDomains: [example.com]
service: {type: LoadBalancer, annotations: {example.com/service: a}}
serviceAccount: {name: reporter, annotations: {example.com/account: b}}
resources: {requests: {cpu: 300m, memory: 512Mi}, limits: {memory: 2Gi}}
networkPolicy:
  metricsFrom: [{podSelector: {matchLabels: {app: prometheus}}}]
  agentsFrom: [{ipBlock: {cidr: 10.1.0.0/16}}]
serviceMonitor: {enabled: true, interval: 10s, labels: {release: metrics}}
extraArgs: [--log-level=debug]
podLabels: {team: mesh}
podAnnotations: {example.com/pod: c}
priorityClassName: critical
nodeSelector: {pool: system}
tolerations: [{key: system, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: Exists}]}]
