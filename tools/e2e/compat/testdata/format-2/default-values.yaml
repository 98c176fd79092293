image:
  repository: pilot-status
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
replicas: 2
namespaces: []
revision: ""
allowCIDRs: []
denyCIDRs: []
probeSecrets: []
secretNamespaces: []
manageEntries: false
keepConnections: false
writeQPS: 1000
brakeThreshold: 0.8
gateways:
  enabled: true
  all: false
  readClasses: false
  status: false
  controllers: []
agents:
  autoRegistration: false
  insecure: false
tls:
  fromMesh: false
  caAddress: ""
  secretName: ""
  clientCA:
    configMapName: istio-ca-root-cert
    key: root-cert.pem
  trustDomains: []
istioctl:
  read: false
  revision: ""
service:
  type: ClusterIP
  annotations: {}
serviceAccount:
  create: true
  name: ""
  annotations: {}
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 1Gi
podDisruptionBudget:
  enabled: true
networkPolicy:
  enabled: true
  metricsFrom: []
  agentsFrom: []
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
metrics:
  perEntry: false
prometheusRule:
  enabled: false
  labels: {}
extraArgs: []
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
