package inspect

import (
	"context"
	"encoding/json"
	"maps"
	"runtime"
	"slices"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// The type URLs of `istioctl x internal-debug` and `istioctl proxy-status`.
const (
	debugType = "istio.io/debug"
	syncType  = "istio.io/debug/syncz"
)

const stillLoading = "this replica is still reading the fleet from the API server; try again"

// Istioctl answers the requests of the stock istioctl.
type Istioctl struct {
	fleet  *Fleet
	access *access
}

// NewIstioctl returns an Istioctl that asks reviewer what each known caller may see.
func NewIstioctl(fleet *Fleet, reviewer Reviewer) *Istioctl {
	return &Istioctl{fleet: fleet, access: newAccess(reviewer)}
}

// Answer is a api.Debugger.
func (i *Istioctl) Answer(ctx context.Context, caller api.Caller, request *discoveryv3.DiscoveryRequest) (*discoveryv3.DiscoveryResponse, error) {
	var resources []*anypb.Any
	var err error
	switch request.GetTypeUrl() {
	case debugType:
		resources, err = i.debug(ctx, caller, request.GetResourceNames())
	case syncType:
		resources, err = i.proxyStatus(ctx, caller)
	default:
		err = grpcstatus.Errorf(codes.Unimplemented, "pilot-status has no proxies and does not serve %q: for one target, "+
			"run `istioctl x internal-debug 'health?name=NAME'`", api.Clean(request.GetTypeUrl()))
	}
	if err != nil {
		return nil, err
	}
	return &discoveryv3.DiscoveryResponse{
		TypeUrl:      request.GetTypeUrl(),
		Resources:    resources,
		ControlPlane: &corev3.ControlPlane{Identifier: i.identifier()},
	}, nil
}

// identifier is where istioctl takes its ISTIOD column and its version from.
func (i *Istioctl) identifier() string {
	options := &i.fleet.options
	id := options.Self
	if options.Stale() != nil {
		id += "(stale)"
	}
	encoded, _ := json.Marshal(struct { // Strings always encode.
		Component, ID string
		Info          map[string]string
	}{"pilot-status", id, map[string]string{"version": options.Version, "tag": options.Version, "golang_version": runtime.Version()}})
	return string(encoded)
}

// debug answers with one resource whose value is not a message but the text to print.
func (i *Istioctl) debug(ctx context.Context, caller api.Caller, names []string) ([]*anypb.Any, error) {
	views := i.fleet.views()
	served := slices.Sorted(maps.Keys(views))
	if len(names) != 1 {
		return nil, grpcstatus.Errorf(codes.InvalidArgument, "name one of list, %s", strings.Join(served, ", "))
	}
	name, query, _ := strings.Cut(strings.TrimPrefix(names[0], "/debug/"), "?")
	if name == "list" {
		body, err := json.Marshal(served)
		return []*anypb.Any{{TypeUrl: debugType, Value: body}}, err
	}
	view := views[name]
	if view == nil {
		return nil, grpcstatus.Errorf(codes.NotFound, "pilot-status does not serve %q: use one of list, %s", api.Clean(name), strings.Join(served, ", "))
	}
	by, err := parseFilter(query)
	if err != nil {
		return nil, grpcstatus.Error(codes.InvalidArgument, api.Clean(err.Error()))
	}
	visible, err := i.snapshot(ctx, caller, by)
	if err != nil {
		return nil, err
	}
	var body string
	if by.table {
		body = defuse(strings.TrimSuffix(view(visible).table(), "\n"), noBreakSpace)
	} else {
		encoded, err := json.Marshal(view(visible))
		if err != nil {
			return nil, err
		}
		body = defuse(string(encoded), jsonSpace)
	}
	return []*anypb.Any{{TypeUrl: debugType, Value: []byte(body)}}, nil
}

// snapshot selects what the caller asked for and may list.
func (i *Istioctl) snapshot(ctx context.Context, caller api.Caller, by filter) (snapshot, error) {
	if !i.fleet.options.Ready() {
		return snapshot{}, grpcstatus.Error(codes.Unavailable, stillLoading)
	}
	visible := i.fleet.snapshot(by)
	if caller.Anonymous {
		return visible, nil
	}
	// Only the namespace decides whether a caller is refused, so that this says nothing of a name that it guessed.
	wanted := i.fleet.scopes(by.namespace)
	ofPending := func(p status.Pending) scope { return scope{schema.ParseGroupResource(p.Resource), p.Namespace} }
	for _, p := range i.fleet.queue(filter{namespace: by.namespace}).Oldest {
		wanted.Insert(ofPending(p))
	}
	permitted, err := i.access.permitted(ctx, caller, wanted)
	if err != nil {
		return snapshot{}, grpcstatus.Errorf(codes.Unavailable, "cannot tell what %s may read, as a SubjectAccessReview failed: %v", caller.User, err)
	}
	if len(permitted) == 0 {
		return snapshot{}, refusal(caller, by.namespace)
	}
	visible.targets = slices.DeleteFunc(visible.targets, func(t Summary) bool { return !permitted.Has(scope{resourceOf(t.Kind), t.Namespace}) })
	visible.queue.Oldest = slices.DeleteFunc(visible.queue.Oldest, func(p status.Pending) bool { return !permitted.Has(ofPending(p)) })
	return visible, nil
}

// scopes returns those of every kind in a namespace, or for "" in all, and those of the objects there.
func (f *Fleet) scopes(namespace string) sets.Set[scope] {
	scopes := sets.New[scope]()
	for _, kind := range kinds() {
		scopes.Insert(scope{resourceOf(kind), namespace})
	}
	for _, key := range f.keys(filter{namespace: namespace}) {
		if s := (scope{resourceOf(key.Kind), key.Namespace}); !scopes.Has(s) && f.find(key) != nil {
			scopes.Insert(s)
		}
	}
	return scopes
}

func refusal(caller api.Caller, namespace string) error {
	where := "any namespace that has checked objects"
	if namespace != "" {
		where = "the namespace " + api.Clean(namespace)
	}
	return grpcstatus.Errorf(codes.PermissionDenied, "%s may not list workloadentries, workloadgroups or gateways in %s: "+
		"bind it to a role that allows this", caller.User, where)
}

// Spellings of a space that istioctl does not take for one.
const (
	noBreakSpace = "\u00a0"
	jsonSpace    = `\u0020`
)

// defuse respells the first space of the phrases that make istioctl discard an answer,
// fail, or move on to another pod. It looks for them anywhere in the bytes, and a drain
// reason or another writer's message can hold them.
func defuse(text, space string) string {
	for _, phrase := range []string{"404 page not found", "You must provide a proxyID", "Proxy not connected to this Pilot instance"} {
		text = strings.ReplaceAll(text, phrase, strings.Replace(phrase, " ", space, 1))
	}
	return text
}
