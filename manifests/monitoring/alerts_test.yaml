# Run with: promtool test rules manifests/monitoring/alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a settled fleet with a drain and a short failure raises nothing
    interval: 1m
    input_series:
      - {series: 'pilot_status_build_info{instance="a"}', values: 1x30}
      - {series: 'pilot_status_build_info{instance="b"}', values: 1x5 stale}
      - {series: 'pilot_status_targets{kind="WorkloadEntry",state="drained"}', values: 3x30}
      - {series: 'pilot_status_targets{kind="WorkloadEntry",state="unhealthy"}', values: 0x15 1x5 0x9}
      - {series: 'pilot_status_service_holds{kind="Service",reason="MassFailure"}', values: 0x30}
      - {series: 'pilot_status_queue_oldest_seconds{instance="a"}', values: 2x30}
      - {series: 'pilot_status_queue_contested{instance="a"}', values: 0x15 1 0x14}
      - {series: 'pilot_status_schedule_lag_seconds_bucket{le="1"}', values: 0+100x30}
      - {series: 'pilot_status_schedule_lag_seconds_bucket{le="+Inf"}', values: 0+100x30}
    promql_expr_test:
      - {expr: 'count(last_over_time(ALERTS{alertstate="firing"}[30m]))', eval_time: 30m, exp_samples: []}

  - name: the last replica goes
    interval: 1m
    input_series:
      - {series: 'pilot_status_build_info{instance="a"}', values: 1 1 stale}
    alert_rule_test:
      - {alertname: PilotStatusAbsent, eval_time: 3m}
      - alertname: PilotStatusAbsent
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of pilot-status is running, so health is frozen.
              description: istiod keeps routing by the last stored values. Dead entries stay in, and recovered ones stay out.

  - name: one service is enforced within minutes, and another has a member that never passes
    interval: 1m
    input_series:
      - {series: 'pilot_status_service_awaiting_enforcement{namespace="shop",kind="ServiceEntry",name="web"}', values: 9 9 0x8}
      - {series: 'pilot_status_service_awaiting_enforcement{namespace="shop",kind="ServiceEntry",name="pay"}', values: 1x10}
    alert_rule_test:
      - alertname: PilotStatusMembersNotEnforced
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, kind: ServiceEntry, name: pay}
            exp_annotations:
              summary: Members of an opted-in service get traffic whatever their health, as a rule because they have never passed.
              description: 1 of ServiceEntry shop/pay. Its condition names them.

  - name: two servers claim a role
    interval: 1m
    input_series:
      - {series: 'pilot_status_roles_withheld{instance="a",namespace="shop",reason="RoleConflict"}', values: 1x10}
      - {series: 'pilot_status_roles_withheld{instance="a",namespace="galera",reason="SpareWriter"}', values: 2x10}
    alert_rule_test:
      - alertname: PilotStatusRoleWithheld
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, reason: RoleConflict}
            exp_annotations:
              summary: A database server is up, and does not get the traffic of the role that it claims.
              description: 1 entries in shop have RoleConflict. Run "pilot-status get --unhealthy" there.

  - name: a feature lacks a permission
    interval: 1m
    input_series:
      - {series: 'pilot_status_permission_missing{instance="a",resource="services/status"}', values: 2x10}
      - {series: 'pilot_status_permission_missing{instance="a",resource="workloadentries.networking.istio.io"}', values: 0x10}
    alert_rule_test:
      - alertname: PilotStatusPermissionMissing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, resource: services/status}
            exp_annotations:
              summary: A feature is off for lack of a permission, so failing members may keep their traffic or probes may reach too far.
              description: pilot-status lacks a permission on services/status in 2 namespaces.

  - name: a write waits
    interval: 1m
    input_series:
      - {series: 'pilot_status_queue_oldest_seconds{instance="a"}', values: 0+60x10}
    alert_rule_test:
      - {alertname: PilotStatusWritesStuck, eval_time: 3m}
      - alertname: PilotStatusWritesStuck
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: Status is not reaching the API server.
              description: a has waited 4m 0s to store a value.

  - name: one replica's watches stall for long, and another's once
    interval: 1m
    input_series:
      - {series: 'pilot_status_view_stale{instance="a"}', values: 1x10}
      - {series: 'pilot_status_view_stale{instance="b"}', values: 0 1 1 0x7}
    alert_rule_test:
      - {alertname: PilotStatusViewStale, eval_time: 1m}
      - alertname: PilotStatusViewStale
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: A replica's view of the cluster is stale.
              description: a may be missing drains, edits and new entries. Its log names the resources.

  - name: a Lease is not renewed
    interval: 1m
    input_series:
      - {series: 'pilot_status_replica_fenced{instance="a"}', values: 1x10}
    alert_rule_test:
      - {alertname: PilotStatusFenced, eval_time: 1m}
      - alertname: PilotStatusFenced
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: A replica is not sure of its share, and writes nothing.
              description: a cannot renew its Lease, or another process has its replica id.

  - name: a service fails open, and a gateway is held
    interval: 1m
    input_series:
      - {series: 'pilot_status_service_holds{namespace="shop",kind="ServiceEntry",name="pay",reason="MassFailure"}', values: 0 4x9}
      - {series: 'pilot_status_service_holds{namespace="shop",kind="WorkloadGroup",name="pay",reason="MassFailure"}', values: 0 4x9}
      - {series: 'pilot_status_service_holds{namespace="shop",kind="ServiceEntry",name="cart",reason="MassFailure"}', values: 0x10}
      - {series: 'pilot_status_gateway_trouble{namespace="edge",kind="Gateway",name="web",state="held"}', values: 0 1x9}
    alert_rule_test:
      - {alertname: PilotStatusBrakeEngaged, eval_time: 1m}
      - alertname: PilotStatusBrakeEngaged
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, kind: ServiceEntry, name: pay}
            exp_annotations:
              summary: Probes fail, and what fails is kept in.
              description: ServiceEntry shop/pay. Its condition pilot-status/Held gives the cause and the last failure.
          - exp_labels: {severity: critical, namespace: edge, kind: Gateway, name: web}
            exp_annotations:
              summary: Probes fail, and what fails is kept in.
              description: Gateway edge/web. Its condition pilot-status/Held gives the cause and the last failure.

  - name: a floor holds
    interval: 1m
    input_series:
      - {series: 'pilot_status_service_holds{namespace="shop",kind="WorkloadGroup",name="pay",reason="MinHealthy"}', values: 2x10}
    alert_rule_test:
      - {alertname: PilotStatusFloorReached, eval_time: 1m}
      - alertname: PilotStatusFloorReached
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, kind: WorkloadGroup, name: pay}
            exp_annotations:
              summary: Failing entries get traffic, because their group or service is at its floor.
              description: 2 of WorkloadGroup shop/pay are kept in by pilot-status/min-healthy.

  - name: a gateway loses its last pod
    interval: 1m
    input_series:
      - {series: 'pilot_status_gateway_trouble{namespace="edge",kind="Gateway",name="web",state="unhealthy"}', values: 1x10}
      - {series: 'pilot_status_gateway_trouble{namespace="edge",kind="Gateway",name="well",state="unhealthy"}', values: 0x10}
    alert_rule_test:
      - {alertname: PilotStatusGatewayDown, eval_time: 1m}
      - alertname: PilotStatusGatewayDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: edge, kind: Gateway, name: web}
            exp_annotations:
              summary: A gateway has no pod up.
              description: Gateway edge/web. `pilot-status get gateways -n edge` says why.

  - name: entries stay down
    interval: 1m
    input_series:
      - {series: 'pilot_status_targets{kind="WorkloadEntry",state="unhealthy"}', values: 3x20}
    alert_rule_test:
      - {alertname: PilotStatusTargetsUnhealthy, eval_time: 9m}
      - alertname: PilotStatusTargetsUnhealthy
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, kind: WorkloadEntry}
            exp_annotations:
              summary: Targets have been unhealthy for ten minutes.
              description: 3 of kind WorkloadEntry. `pilot-status get -A` lists them.

  - name: a probe does not parse
    interval: 1m
    input_series:
      - {series: 'pilot_status_holds{reason="InvalidProbe"}', values: 4x20}
      - {series: 'pilot_status_holds{reason="AddressNotAllowed"}', values: 0x20}
      - {series: 'pilot_status_gateway_holds{reason="AddressNotAllowed"}', values: 2x20}
    alert_rule_test:
      - {alertname: PilotStatusProbeCannotRun, eval_time: 9m}
      - alertname: PilotStatusProbeCannotRun
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, reason: InvalidProbe}
            exp_annotations:
              summary: Targets are not being probed, because of their configuration.
              description: 4 targets are held with InvalidProbe.
          - exp_labels: {severity: warning, reason: AddressNotAllowed}
            exp_annotations:
              summary: Targets are not being probed, because of their configuration.
              description: 2 targets are held with AddressNotAllowed.

  - name: a replica is starved
    interval: 1m
    input_series:
      - {series: 'pilot_status_holds{instance="a",reason="ProberOverloaded"}', values: 7x10}
    alert_rule_test:
      - {alertname: PilotStatusOverloaded, eval_time: 1m}
      - alertname: PilotStatusOverloaded
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, reason: ProberOverloaded}
            exp_annotations:
              summary: A replica lacks the CPU, descriptors or ports to probe.
              description: a holds 7 targets.

  - name: a tenth of probes start late
    interval: 1m
    input_series:
      - {series: 'pilot_status_schedule_lag_seconds_bucket{instance="a",le="1"}', values: 0+90x20}
      - {series: 'pilot_status_schedule_lag_seconds_bucket{instance="a",le="5"}', values: 0+100x20}
      - {series: 'pilot_status_schedule_lag_seconds_bucket{instance="a",le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - {alertname: PilotStatusProbesLate, eval_time: 9m}
      - alertname: PilotStatusProbesLate
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: Probes start late, so failures are noticed late.
              description: On a, one probe in a hundred is over a second late.

  - name: a replica is cut off
    interval: 1m
    input_series:
      - {series: 'pilot_status_replica_blind{instance="a"}', values: 1x10}
    alert_rule_test:
      - {alertname: PilotStatusReplicaBlind, eval_time: 4m}
      - alertname: PilotStatusReplicaBlind
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: A replica cannot reach its targets.
              description: a leaves its share to any replica that can.

  - name: a fight goes on with pauses
    interval: 1m
    input_series:
      - {series: 'pilot_status_queue_contested{instance="a"}', values: 2 0 2 0 2 0 2 0 2 0 2 0}
    alert_rule_test:
      - {alertname: PilotStatusContested, eval_time: 9m}
      - alertname: PilotStatusContested
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: Another controller keeps overwriting status.
              description: a has backed off from 2 objects.

  - name: each service in trouble is named
    interval: 1m
    input_series:
      - {series: 'pilot_status_service_members{namespace="shop",kind="ServiceEntry",name="well",state="unenforced"}', values: 1x10}
      - {series: 'pilot_status_service_endpoints{namespace="shop",kind="ServiceEntry",name="well",state="passing"}', values: 1x10}
      - {series: 'pilot_status_service_endpoints{namespace="shop",kind="ServiceEntry",name="well",state="in_rotation"}', values: 2x10}
      - {series: 'pilot_status_service_members{namespace="shop",kind="ServiceEntry",name="empty",state="unhealthy"}', values: 3x10}
      - {series: 'pilot_status_service_endpoints{namespace="shop",kind="ServiceEntry",name="empty",state="passing"}', values: 0x10}
      - {series: 'pilot_status_service_endpoints{namespace="shop",kind="ServiceEntry",name="empty",state="in_rotation"}', values: 0x10}
      - {series: 'pilot_status_service_members{namespace="shop",kind="Service",name="pods",state="unhealthy"}', values: 2x10}
      - {series: 'pilot_status_service_endpoints{namespace="shop",kind="Service",name="pods",state="passing"}', values: 3x10}
      - {series: 'pilot_status_service_endpoints{namespace="shop",kind="Service",name="pods",state="in_rotation"}', values: 3x10}
      - {series: 'pilot_status_service_members{namespace="shop",kind="WorkloadGroup",name="dark-site",state="unhealthy"}', values: 3x10}
      - {series: 'pilot_status_service_endpoints{namespace="shop",kind="WorkloadGroup",name="dark-site",state="passing"}', values: 0x10}
      - {series: 'pilot_status_service_endpoints{namespace="shop",kind="WorkloadGroup",name="dark-site",state="in_rotation"}', values: 0x10}
      - {series: 'pilot_status_service_members{namespace="shop",kind="ServiceEntry",name="held",state="held"}', values: 2x10}
      - {series: 'pilot_status_service_endpoints{namespace="shop",kind="ServiceEntry",name="held",state="passing"}', values: 0x10}
      - {series: 'pilot_status_service_endpoints{namespace="shop",kind="ServiceEntry",name="held",state="in_rotation"}', values: 2x10}
      - {series: 'pilot_status_service_members{namespace="shop",kind="ServiceEntry",name="inline",state="unenforced"}', values: 3x10}
      - {series: 'pilot_status_service_endpoints{namespace="shop",kind="ServiceEntry",name="inline",state="passing"}', values: 0x10}
      - {series: 'pilot_status_service_endpoints{namespace="shop",kind="ServiceEntry",name="inline",state="in_rotation"}', values: 3x10}
    alert_rule_test:
      - alertname: PilotStatusServiceEmpty
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, kind: ServiceEntry, name: empty}
            exp_annotations:
              summary: A service has no endpoint in rotation.
              description: 'ServiceEntry shop/empty. `pilot-status get services -n shop` says why.'
      - alertname: PilotStatusServiceMembersHeld
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, kind: ServiceEntry, name: held}
            exp_annotations:
              summary: Members of a service get traffic although they are not known to pass.
              description: '2 of ServiceEntry shop/held are held.'
      - alertname: PilotStatusServiceNotAnswering
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, kind: ServiceEntry, name: inline}
            exp_annotations:
              summary: No endpoint of a service passes, and istiod routes to its members all the same.
              description: 'ServiceEntry shop/inline has 3 inline endpoints or observe-only entries.'

  - name: agents and their credentials
    interval: 1m
    input_series:
      - {series: 'pilot_status_agent_credentials_expiring{namespace="shop"}', values: 2x20}
      - {series: 'pilot_status_agent_credentials_expiring{namespace="bank"}', values: 0x20}
      - {series: 'pilot_status_holds{reason="AgentUnknown"}', values: 3x20}
      - {series: 'pilot_status_tls_certificate_expiry_timestamp_seconds{instance="a"}', values: 3600x20}
      - {series: 'pilot_status_tls_certificate_expiry_timestamp_seconds{instance="b"}', values: 43200x20}
    alert_rule_test:
      - alertname: PilotStatusAgentCredentialsExpiring
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop}
            exp_annotations:
              summary: Agents will be refused when they next connect, unless their credentials are renewed.
              description: 2 in shop. Their entries have the annotation pilot-status/agent-expiry.
      - alertname: PilotStatusAgentsUnknown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Agents are running but cannot report, so their entries' health is frozen.
              description: '3 entries are held. `pilot-status describe` names the cause.'
      - alertname: PilotStatusCertificateExpiring
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: A replica's TLS certificate is missing or about to expire, and then no agent can connect.
              description: a says why in its log, if the certificate comes from istiod.

  - name: a remote cluster is withdrawn, and certificates near their end
    interval: 1m
    input_series:
      - {series: 'pilot_status_cluster_withdrawn{secret="east",instance="a"}', values: 1x20}
      - {series: 'pilot_status_cluster_withdrawn{secret="west",instance="a"}', values: 0x20}
      - {series: 'pilot_status_gateway_holds{reason="CannotWithdraw"}', values: 1x20}
      - {series: 'pilot_status_certificate_expiry_timestamp_seconds{kind="Gateway",namespace="shop",name="13-days",lifetime="long"}', values: 1123200x20}
      - {series: 'pilot_status_certificate_expiry_timestamp_seconds{kind="Gateway",namespace="shop",name="15-days",lifetime="long"}', values: 1296000x20}
      - {series: 'pilot_status_certificate_expiry_timestamp_seconds{kind="Service",namespace="shop",name="mesh",lifetime="short"}', values: 43200x20}
    alert_rule_test:
      - alertname: PilotStatusClusterWithdrawn
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, secret: east}
            exp_annotations:
              summary: A remote cluster gets no traffic, because its gateway is down or drained.
              description: 'Secret east is switched off. `pilot-status get gateways -A` says why.'
      - alertname: PilotStatusCannotWithdraw
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A remote cluster would keep its traffic if it died, because its Secret cannot be switched.
              description: '1 gateways are held. `pilot-status describe` names the cause.'
      - alertname: PilotStatusTargetCertificateExpiring
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, kind: Gateway, namespace: shop, name: 13-days}
            exp_annotations:
              summary: A gateway or a service shows a certificate that has expired, or soon will.
              description: Gateway shop/13-days needs a new one.
