# A gateway in another network, known only by its address.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: east-west
  annotations:
    proxy.istio.io/health-checks-enabled: "true"
    pilot-status/probe: http://:15186/healthz/ready
spec:
  gatewayClassName: istio-remote
  addresses:
    - {type: IPAddress, value: 127.0.0.1}
  listeners:
    - name: cross-network
      port: 15186 # In a real mesh this is 15443.
      protocol: TLS
      tls: {mode: Passthrough}
