image:
  # No image is published. `make push REGISTRY=...` pushes one, and a chart that names it here.
  repository: pilot-status
  # Empty means the chart's appVersion.
  tag: ""
  # A digest (sha256:...) takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# All replicas work: each probes its own share of the targets.
replicas: 2

# The namespaces to watch. Empty means all. With a list, access to namespaced objects is granted by a Role in each.
namespaces: []
# Act only on the objects of this Istio revision (istio.io/rev). Empty means on all.
revision: ""

# If any are listed, probes may reach only these ranges.
allowCIDRs: []
# Probes never reach these ranges.
denyCIDRs: []
# Ranges in which probes may reach nodes, and the Pods and Services of other namespaces. allowCIDRs does not open those.
allowClusterAddresses: []
# The Istio networks that probes can dial. An entry of any other that has a gateway follows that gateway. Empty means the
# label topology.istio.io/network of the release's namespace, or all networks if it has none or `namespaces` is set.
networks: []
# Secrets with CAs and client certificates for probes, which name a file as SECRET/KEY.
probeSecrets: []
# The namespaces whose probes may use the client certificate in each of probeSecrets, as in {db: [shop]}. "*" means all.
clientCertNamespaces: {}
# Namespaces in which probes may take passwords and headers from Secrets labelled pilot-status/probe-secret=true. This grants
# reading Secrets there, and whoever may edit a probe there can obtain the labelled ones.
secretNamespaces: []
# The Secrets of remote clusters, in the release's namespace, that gateways with pilot-status/remote-secret may switch
# off. This grants get and patch on them, which exposes their credentials.
remoteSecrets: []
# Grants annotating, labelling, creating and deleting WorkloadEntries. It enforces the members of a service that is
# opted in, keeps the entries of pilot-status/discover, and keeps the labels for ambient mode and for roles. Without it,
# annotating a service stops no traffic.
manageEntries: true
# Says that the mesh has ambient callers. The labels of namespaces tell that already, unless `namespaces` is set or only
# single pods are in ambient mode.
ambient: false
# HTTP and gRPC probes keep their connection and so notice a crash at once, unless a probe sets keepConnection: false.
keepConnections: true
# Status writes per second, for each replica.
writeQPS: 1000
# Failures are held while more than this share of the fleet fails. 0 believes every probe, so that no service fails open either.
brakeThreshold: 0.8

gateways:
  # Grants what gateway health needs, which includes reading Pods.
  enabled: true
  # Check every Gateway, not only those that opt in.
  all: false
  # With namespaces listed, GatewayClasses cannot be read and only Istio's built-in class names are recognised. This
  # adds a ClusterRole to read them.
  readClasses: false
  # Write Gateway API status in istiod's place. This grants reading Secrets and ConfigMaps.
  status: false
  # The controllers that `all` and `status` act for. Empty means Istio's.
  controllers: []

# Agents are accepted once they have a port: tls.fromMesh, tls.secretName, or agents.insecure.
agents:
  # Grants creating and deleting WorkloadEntries, so that agents can register from a WorkloadGroup.
  autoRegistration: false
  # Accept agents in plaintext, with no identity: whoever reaches the port can set any entry's health.
  insecure: false

tls:
  # Open the authenticated ports to agents and istioctl, with a certificate that istiod issues and renews.
  fromMesh: false
  # Where istiod is, for that and for probes over mesh TLS. Empty means istiod.istio-system.svc:15012, or the Service of `revision`.
  caAddress: ""
  # Open them with the certificate in this kubernetes.io/tls Secret instead.
  secretName: ""
  # A ConfigMap with the roots that sign client certificates. With an empty name, only tokens are accepted.
  clientCA:
    configMapName: istio-ca-root-cert
    key: root-cert.pem
  # The trust domains of client certificates. Empty means cluster.local.
  trustDomains: []

istioctl:
  # Let the account `default` of this namespace, as which istioctl calls, list entries, groups and gateways.
  read: false
  # The pods' istio.io/rev label, which must be the revision that istioctl looks for. Empty means `revision`, or default.
  revision: ""

# The Service that agents and istioctl connect to. It exists when there is a port for them.
service:
  type: ClusterIP
  annotations: {}

serviceAccount:
  create: true
  # Empty means the release's name.
  name: ""
  annotations: {}

# There is no CPU limit because a throttled prober is late with its probes.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 1Gi

podDisruptionBudget:
  enabled: true

# Limits what may connect to the pods. Their own connections are not limited, since targets can be anywhere.
networkPolicy:
  enabled: true
  # NetworkPolicy peers. An empty list admits everyone.
  metricsFrom: []
  agentsFrom: []

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

metrics:
  # Add pilot_status_entry_healthy, which has one series for each entry.
  perEntry: false

# Ship the alerts as a PrometheusRule.
prometheusRule:
  enabled: false
  labels: {}

# Further flags for `pilot-status serve`.
extraArgs: []
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
