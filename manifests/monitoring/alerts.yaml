# Alert rules for pilot-status. docs/monitoring.md says what to do about each.
# The chart's value prometheusRule.enabled ships them to the Prometheus Operator.
groups:
  - name: pilot-status
    rules:
      - alert: PilotStatusAbsent
        expr: absent(pilot_status_build_info)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of pilot-status is running, so health is frozen.
          description: istiod keeps routing by the last stored values. Dead entries stay in, and recovered ones stay out.

      - alert: PilotStatusWritesStuck
        expr: pilot_status_queue_oldest_seconds > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Status is not reaching the API server.
          description: '{{ $labels.instance }} has waited {{ $value | humanizeDuration }} to store a value.'

      - alert: PilotStatusFenced
        expr: pilot_status_replica_fenced == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A replica is not sure of its share, and writes nothing.
          description: '{{ $labels.instance }} cannot renew its Lease, or another process has its replica id.'

      - alert: PilotStatusViewStale
        expr: pilot_status_view_stale == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A replica's view of the cluster is stale.
          description: '{{ $labels.instance }} may be missing drains, edits and new entries. Its log names the resources.'

      # A WorkloadGroup routes nothing, so only its floor is critical.
      - alert: PilotStatusBrakeEngaged
        expr: >-
          max by (namespace, kind, name) (pilot_status_service_holds{kind!="WorkloadGroup",reason="MassFailure"}) > 0
          or max by (namespace, kind, name) (pilot_status_gateway_trouble{state="held"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Probes fail, and what fails is kept in.
          description: '{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }}. Its condition pilot-status/Held gives the cause and the last failure.'

      - alert: PilotStatusFloorReached
        expr: max by (namespace, kind, name) (pilot_status_service_holds{reason="MinHealthy"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Failing entries get traffic, because their group or service is at its floor.
          description: '{{ $value }} of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} are kept in by pilot-status/min-healthy.'

      - alert: PilotStatusGatewayDown
        expr: max by (namespace, kind, name) (pilot_status_gateway_trouble{state="unhealthy"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A gateway has no pod up.
          description: '{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }}. `pilot-status get gateways -n {{ $labels.namespace }}` says why.'

      - alert: PilotStatusClusterWithdrawn
        expr: max by (secret) (pilot_status_cluster_withdrawn) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A remote cluster gets no traffic, because its gateway is down or drained.
          description: 'Secret {{ $labels.secret }} is switched off. `pilot-status get gateways -A` says why.'

      - alert: PilotStatusCannotWithdraw
        expr: sum(pilot_status_gateway_holds{reason="CannotWithdraw"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A remote cluster would keep its traffic if it died, because its Secret cannot be switched.
          description: '{{ $value }} gateways are held. `pilot-status describe` names the cause.'

      - alert: PilotStatusTargetCertificateExpiring
        expr: >-
          min by (namespace, kind, name) (pilot_status_certificate_expiry_timestamp_seconds{lifetime="long"}) - time() < 14 * 86400
          or min by (namespace, kind, name) (pilot_status_certificate_expiry_timestamp_seconds{lifetime="short"}) - time() < 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A gateway or a service shows a certificate that has expired, or soon will.
          description: '{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} needs a new one.'

      - alert: PilotStatusServiceEmpty
        expr: max by (namespace, kind, name) (pilot_status_service_endpoints{kind!="WorkloadGroup",state="in_rotation"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A service has no endpoint in rotation.
          description: '{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }}. `pilot-status get services -n {{ $labels.namespace }}` says why.'

      - alert: PilotStatusServiceMembersHeld
        expr: max by (namespace, kind, name) (pilot_status_service_members{state="held"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Members of a service get traffic although they are not known to pass.
          description: '{{ $value }} of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} are held.'

      - alert: PilotStatusServiceNotAnswering
        expr: >-
          max by (namespace, kind, name) (pilot_status_service_members{state="unenforced"}) > 0
          and max by (namespace, kind, name) (pilot_status_service_endpoints{state="passing"}) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: No endpoint of a service passes, and istiod routes to its members all the same.
          description: '{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has {{ $value }} inline endpoints or observe-only entries.'

      - alert: PilotStatusTargetsUnhealthy
        expr: sum by (kind) (pilot_status_targets{state="unhealthy"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Targets have been unhealthy for ten minutes.
          description: '{{ $value }} of kind {{ $labels.kind }}. `pilot-status get -A` lists them.'

      - alert: PilotStatusProbeCannotRun
        expr: >-
          sum by (reason) (pilot_status_holds{reason=~"InvalidProbe|AddressNotAllowed"}) > 0
          or sum by (reason) (pilot_status_gateway_holds{reason=~"InvalidProbe|AddressNotAllowed"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Targets are not being probed, because of their configuration.
          description: '{{ $value }} targets are held with {{ $labels.reason }}.'

      - alert: PilotStatusMembersNotEnforced
        expr: max by (namespace, kind, name) (pilot_status_service_awaiting_enforcement) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Members of an opted-in service get traffic whatever their health, as a rule because they have never passed.
          description: '{{ $value }} of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }}. Its condition names them.'

      - alert: PilotStatusRoleWithheld
        expr: sum by (namespace, reason) (pilot_status_roles_withheld{reason!~"SpareWriter|NoRoleClaimed"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A database server is up, and does not get the traffic of the role that it claims.
          description: '{{ $value }} entries in {{ $labels.namespace }} have {{ $labels.reason }}. Run "pilot-status get --unhealthy" there.'

      - alert: PilotStatusPermissionMissing
        expr: max by (resource) (max_over_time(pilot_status_permission_missing[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A feature is off for lack of a permission, so failing members may keep their traffic or probes may reach too far.
          description: 'pilot-status lacks a permission on {{ $labels.resource }} in {{ $value }} namespaces.'

      - alert: PilotStatusOverloaded
        expr: pilot_status_holds{reason="ProberOverloaded"} > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A replica lacks the CPU, descriptors or ports to probe.
          description: '{{ $labels.instance }} holds {{ $value }} targets.'

      - alert: PilotStatusAgentCredentialsExpiring
        expr: sum by (namespace) (pilot_status_agent_credentials_expiring) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Agents will be refused when they next connect, unless their credentials are renewed.
          description: '{{ $value }} in {{ $labels.namespace }}. Their entries have the annotation pilot-status/agent-expiry.'

      - alert: PilotStatusAgentsUnknown
        expr: sum(pilot_status_holds{reason="AgentUnknown"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Agents are running but cannot report, so their entries' health is frozen.
          description: '{{ $value }} entries are held. `pilot-status describe` names the cause.'

      - alert: PilotStatusCertificateExpiring
        expr: pilot_status_tls_certificate_expiry_timestamp_seconds - time() < 4 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica's TLS certificate is missing or about to expire, and then no agent can connect.
          description: '{{ $labels.instance }} says why in its log, if the certificate comes from istiod.'

      - alert: PilotStatusProbesLate
        expr: histogram_quantile(0.99, rate(pilot_status_schedule_lag_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Probes start late, so failures are noticed late.
          description: 'On {{ $labels.instance }}, one probe in a hundred is over a second late.'

      - alert: PilotStatusReplicaBlind
        expr: pilot_status_replica_blind == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica cannot reach its targets.
          description: '{{ $labels.instance }} leaves its share to any replica that can.'

      - alert: PilotStatusContested
        expr: max_over_time(pilot_status_queue_contested[5m]) > 0 or max_over_time(pilot_status_gateway_api_yielded[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Another controller keeps overwriting status.
          description: '{{ $labels.instance }} has backed off from {{ $value }} objects.'
