package inspect

import (
	"cmp"
	"context"
	"strings"

	adminv3 "github.com/envoyproxy/go-control-plane/envoy/admin/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	statusv3 "github.com/envoyproxy/go-control-plane/envoy/service/status/v3"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// proxyStatus answers with a row for each checked entry and gateway.
func (i *Istioctl) proxyStatus(ctx context.Context, caller api.Caller) ([]*anypb.Any, error) {
	visible, err := i.snapshot(ctx, caller, filter{})
	if err != nil {
		return nil, err
	}
	_, assign := i.fleet.options.Split()
	inShare := func(t *Summary) bool {
		replica := t.Replica
		if replica == "" { // Nobody of ours checks it, but one replica must show it.
			replica = assign(api.Placement{Key: t.Key()})
		}
		return replica == i.fleet.options.Self
	}
	rows := make([]*anypb.Any, 0, len(visible.targets))
	for j := range visible.targets {
		if t := &visible.targets[j]; !isService(t.Kind) && (!caller.AsksEveryReplica || inShare(t)) {
			row, err := anypb.New(proxyRow(t))
			if err != nil {
				return nil, err
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// proxyRow dresses a target as a proxy. istioctl makes a column of each type URL, but
// allows only its own words in the cells, so the group and the reason go in the two
// columns that take free text.
func proxyRow(t *Summary) *statusv3.ClientConfig {
	id := t.Name + "." + t.Namespace
	if t.Kind != api.KindEntry {
		id = strings.ToLower(string(t.Kind)) + "/" + id
	}
	cell := &statusv3.ClientConfig_GenericXdsConfig{TypeUrl: "HEALTH"}
	switch t.State {
	case StateHealthy:
		cell.ConfigStatus = statusv3.ConfigStatus_SYNCED
		if t.Look != LookPassing && t.Look != LookDegraded {
			cell.ConfigStatus = statusv3.ConfigStatus_STALE
		}
		if t.Failure.Reason != "" {
			cell.ErrorState = errorState(t.Failure.Reason, t.Failure.Message)
		}
	case StatePending:
		cell.ConfigStatus = statusv3.ConfigStatus_NOT_SENT
	case StateUnhealthy, StateDrained:
		cell.ConfigStatus, cell.ErrorState = statusv3.ConfigStatus_ERROR, errorState(t.Reason, t.Message)
	}
	if !t.Changed.IsZero() {
		cell.LastUpdated = timestamppb.New(t.Changed)
	}
	cells := []*statusv3.ClientConfig_GenericXdsConfig{cell}
	if t.Hold.Reason != "" {
		cells = append(cells, &statusv3.ClientConfig_GenericXdsConfig{
			TypeUrl: "HELD", ConfigStatus: statusv3.ConfigStatus_STALE, ErrorState: errorState(t.Hold.Reason, t.Hold.Message),
		})
	}
	text := func(s string) *structpb.Value { return structpb.NewStringValue(defuse(cmp.Or(s, "-"), noBreakSpace)) }
	return &statusv3.ClientConfig{
		Node: &corev3.Node{Id: id, Metadata: &structpb.Struct{Fields: map[string]*structpb.Value{
			"NAMESPACE":     text(t.Namespace),
			"CLUSTER_ID":    text(t.Group),
			"ISTIO_VERSION": text(string(cmp.Or(t.Hold.Reason, t.Reason))),
		}}},
		GenericXdsConfigs: cells,
	}
}

func errorState(reason health.Reason, message string) *adminv3.UpdateFailureState {
	if reason != "" {
		message = string(reason) + ": " + message
	}
	return &adminv3.UpdateFailureState{Details: defuse(message, noBreakSpace)}
}
