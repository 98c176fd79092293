# The values that this version added, set to something other than their defaults.
image: {digest: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}
secretNamespaces: [vault]
manageEntries: true
keepConnections: true
tls: {fromMesh: true, caAddress: "ca.example.com:15012"}
istioctl: {read: true, revision: green}
metrics: {perEntry: true}
prometheusRule: {enabled: true, labels: {release: alerting}}
