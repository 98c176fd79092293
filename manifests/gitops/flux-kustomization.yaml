# Health rules for Flux 2.5 or later. Copy `wait` and `healthCheckExprs` into the
# Kustomization that applies your entries and gateways, or merge them with:
#
#   kubectl -n flux-system patch kustomization NAME --type merge --patch-file manifests/gitops/flux-kustomization.yaml
#
# Only a probe that cannot run fails at once. A failing target may still come up, so
# Flux waits for it until the Kustomization's timeout. Each rule tests the annotation
# first, because an object that is not checked may have no status to read.
spec:
  wait: true
  healthCheckExprs:
    - apiVersion: networking.istio.io/v1
      kind: WorkloadEntry
      failed: >-
        metadata.?annotations[?'proxy.istio.io/health-checks-enabled'].orValue('') in ['true', 'True', 'TRUE', 't', 'T', '1']
        && status.?conditions.orValue([]).exists(c, c.type == 'pilot-status/Held'
          && c.reason in ['InvalidProbe', 'AddressNotAllowed'] && int(c.observedGeneration) == metadata.generation)
      # istiod leaves the generation out, and Istio's Go types quote it.
      current: >-
        !(metadata.?annotations[?'proxy.istio.io/health-checks-enabled'].orValue('') in ['true', 'True', 'TRUE', 't', 'T', '1'])
        || !status.?conditions.orValue([]).exists(c, c.type == 'pilot-status/Held' && c.?reason.orValue('') != 'OtherNetwork')
        && status.?conditions.orValue([]).exists(c, c.type == 'Healthy'
          && (c.status == 'True' || c.?reason.orValue('') == 'Drained')
          && int(c.?observedGeneration.orValue(metadata.generation)) == metadata.generation)
    - apiVersion: networking.istio.io/v1
      kind: Gateway
      failed: &gatewayFailed >-
        metadata.?annotations[?'proxy.istio.io/health-checks-enabled'].hasValue()
        && status.?conditions.orValue([]).exists(c, c.type == 'pilot-status/Held'
          && c.reason in ['InvalidProbe', 'AddressNotAllowed'] && int(c.observedGeneration) == metadata.generation)
      current: >-
        !metadata.?annotations[?'proxy.istio.io/health-checks-enabled'].hasValue()
        || !status.?conditions.orValue([]).exists(c, c.type == 'pilot-status/Held')
        && status.?conditions.orValue([]).exists(c, c.type == 'Healthy'
          && c.status == 'True' && int(c.observedGeneration) == metadata.generation)
    - apiVersion: gateway.networking.k8s.io/v1
      kind: Gateway
      failed: *gatewayFailed
      current: >-
        !status.conditions.exists(c, c.type == 'pilot-status/Held')
        && (['Accepted', 'Programmed']
          + (metadata.?annotations[?'proxy.istio.io/health-checks-enabled'].hasValue() ? ['pilot-status/Healthy'] : [])
        ).all(wanted, status.conditions.exists(c, c.type == wanted
          && c.status == 'True' && c.?observedGeneration.orValue(0) == metadata.generation))
