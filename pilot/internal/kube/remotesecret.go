package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// RemoteSecrets switches istiod's remote clusters off and on, by a label of their Secrets. It asks
// only for metadata, and keeps none but that label and our annotation.
type RemoteSecrets struct {
	secrets metadata.Getter
}

// RemoteSecret is the switch of one remote cluster.
type RemoteSecret struct {
	types.NamespacedName
	// On is set while istiod reads the cluster.
	On bool
	// WithdrawnBy has the gateways for which we keep it off. It is empty if someone else does.
	WithdrawnBy []api.Key
	// marked is set while it has our annotation, which may have outlived our label.
	marked  bool
	version string
}

// NewRemoteSecrets makes no request.
func NewRemoteSecrets(config *rest.Config) (*RemoteSecrets, error) {
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("create the client for remote Secrets: %w", err)
	}
	return &RemoteSecrets{client.Resource(corev1.SchemeGroupVersion.WithResource("secrets"))}, nil
}

// Get reads a switch.
func (r *RemoteSecrets) Get(ctx context.Context, name types.NamespacedName) (RemoteSecret, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return readSwitch(r.secrets.Namespace(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{}))
}

// MayPatch returns the error that a change of the Secret would get.
func (r *RemoteSecrets) MayPatch(ctx context.Context, name types.NamespacedName) error {
	_, err := r.patch(ctx, name, map[string]any{}, metav1.DryRunAll)
	return err
}

// Set has a cluster withdrawn for the given gateways, and restored if there are none. It leaves
// the label of one that someone else switched off, and fails if the Secret has changed since it was read.
func (r *RemoteSecrets) Set(ctx context.Context, was RemoteSecret, by []api.Key) (RemoteSecret, error) {
	if !was.On && len(was.WithdrawnBy) == 0 {
		by = nil
	}
	if slices.Equal(by, was.WithdrawnBy) && was.marked == (len(by) > 0) {
		return was, nil
	}
	labels := map[string]string{}
	var mark *string
	if len(by) > 0 {
		var names []string
		for _, gateway := range by {
			names = append(names, string(gateway.Kind)+"/"+gateway.Name)
		}
		mark = new(strings.Join(names, ","))
		labels[api.MultiCluster] = "false"
	} else if len(was.WithdrawnBy) > 0 {
		labels[api.MultiCluster] = "true"
	}
	changes := map[string]any{"resourceVersion": was.version, "labels": labels, "annotations": map[string]*string{api.WithdrawnBy: mark}}
	return r.patch(ctx, was.NamespacedName, changes)
}

func (r *RemoteSecrets) patch(ctx context.Context, name types.NamespacedName, changes map[string]any, dryRun ...string) (RemoteSecret, error) {
	body, err := json.Marshal(map[string]any{"metadata": changes})
	if err != nil {
		return RemoteSecret{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	options := metav1.PatchOptions{FieldManager: "pilot-status", DryRun: dryRun}
	return readSwitch(r.secrets.Namespace(name.Namespace).Patch(ctx, name.Name, types.MergePatchType, body, options))
}

func readSwitch(object *metav1.PartialObjectMetadata, err error) (RemoteSecret, error) {
	if err != nil {
		return RemoteSecret{}, err
	}
	label := object.Labels[api.MultiCluster]
	mark, marked := object.Annotations[api.WithdrawnBy]
	secret := RemoteSecret{NamespacedName: api.NameOf(object), On: label == "true", marked: marked, version: object.ResourceVersion}
	for item := range strings.SplitSeq(mark, ",") {
		kind, name, _ := strings.Cut(item, "/")
		gateway := api.Key{Kind: api.Kind(kind), Namespace: object.Namespace, Name: name}
		if label == "false" && (gateway.Kind == api.KindGateway || gateway.Kind == api.KindIstioGateway) {
			secret.WithdrawnBy = append(secret.WithdrawnBy, gateway)
		}
	}
	return secret, nil
}
