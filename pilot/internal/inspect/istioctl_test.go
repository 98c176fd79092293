package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/google/go-cmp/cmp"
	"go.uber.org/atomic"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/faketime"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// grants is an authorizer whose rules read "subject resource.group namespace".
type grants struct {
	rules   []string
	broken  error
	reviews atomic.Int64
}

func (g *grants) Create(_ context.Context, review *authorizationv1.SubjectAccessReview, _ metav1.CreateOptions) (*authorizationv1.SubjectAccessReview, error) {
	g.reviews.Inc()
	asked := review.Spec.ResourceAttributes
	for _, subject := range append([]string{review.Spec.User}, review.Spec.Groups...) {
		if asked.Verb == "list" && slices.Contains(g.rules, fmt.Sprintf("%s %s.%s %s", subject, asked.Resource, asked.Group, asked.Namespace)) {
			review.Status.Allowed = true
		}
	}
	return review, g.broken
}

func ask(t *testing.T, i *Istioctl, caller api.Caller, name string) (string, error) {
	t.Helper()
	request := &discoveryv3.DiscoveryRequest{TypeUrl: debugType, ResourceNames: []string{name}}
	if name == syncType {
		request = &discoveryv3.DiscoveryRequest{TypeUrl: syncType}
	}
	response, err := i.Answer(t.Context(), caller, request)
	var body []byte
	for _, resource := range response.GetResources() {
		body = append(body, resource.GetValue()...)
	}
	return string(body), err
}

func anyone() api.Caller { return api.Caller{Anonymous: true} }

func TestNoTextChangesWhatIstioctlDoes(t *testing.T) {
	for _, phrase := range []string{
		"404 page not found",
		"You must provide a proxyID in the query string",
		"Proxy not connected to this Pilot instance. It may be connected to another instance.",
	} {
		w, key := newWorld(), entry("shop", "vm")
		stored := storedAs(health.Unhealthy, health.Reason(phrase), phrase+phrase)
		// Cleaning makes the phrase of this one.
		stored.Hold = api.Hold{Reason: health.InvalidProbe, Message: strings.ReplaceAll(phrase, " ", "\n\t")}
		w.targets[key] = &api.Target{Group: phrase}
		w.store(key, stored)
		w.pending = []status.Pending{{Problem: phrase}}
		i := NewIstioctl(w.Fleet, nil)
		for _, name := range []string{syncType, "health", "history", "queue", "health?format=table", "history?format=table", "queue?format=table"} {
			body, err := ask(t, i, anyone(), name)
			if _, rest, _ := strings.Cut(phrase, " "); err != nil || strings.Contains(body, phrase) || !strings.Contains(body, rest) {
				t.Errorf("%s: %v: %q", name, err, body)
			}
		}
		body, _ := ask(t, i, anyone(), "health")
		var report report
		if err := json.Unmarshal([]byte(body), &report); err != nil || report.Targets[0].Message != phrase+phrase {
			t.Errorf("the JSON no longer says the same: %v: %s", err, body)
		}
	}
}

func TestABadRequestNamesItsCause(t *testing.T) {
	i := NewIstioctl(newWorld().Fleet, nil)
	for name, want := range map[string]string{
		"configz":              `does not serve "configz": use one of list, health, history, queue, shards`,
		"health?namspace=shop": `unknown parameter "namspace"`,
		"health?state=down":    `unknown state "down": use one of healthy, unhealthy, drained, pending, held`,
		"health?kind=Pod":      `unknown kind "Pod"`,
		"health?format=xml":    `unknown format "xml"`,
		"health?ns=a&ns=b":     `"ns" is given more than once`,
		"health?ns=%zz":        "malformed",
	} {
		if _, err := ask(t, i, anyone(), name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
	for request, want := range map[*discoveryv3.DiscoveryRequest]codes.Code{
		{TypeUrl: debugType}:                  codes.InvalidArgument,
		{TypeUrl: debugType + "/config_dump"}: codes.Unimplemented,
	} {
		if _, err := i.Answer(t.Context(), anyone(), request); grpcstatus.Code(err) != want {
			t.Errorf("%v: got %v, want %v", request, err, want)
		}
	}
}

func TestAHalfReadFleetIsNotPassedOffAsWhole(t *testing.T) {
	w := newWorld()
	w.options.Ready = func() bool { return false }
	if _, err := ask(t, NewIstioctl(w.Fleet, nil), anyone(), syncType); grpcstatus.Code(err) != codes.Unavailable {
		t.Errorf("got %v", err)
	}
}

func tenants() *world {
	w := newWorld()
	w.store(entry("shop", "shop-vm"), failing())
	w.store(entry("bank", "bank-vm"), failing())
	w.store(api.Key{Kind: api.KindGateway, Namespace: "shop", Name: "shop-edge"}, failing())
	w.pending = []status.Pending{
		{Resource: "workloadentries.networking.istio.io", Namespace: "shop", Name: "shop-vm"},
		{Resource: "workloadentries.networking.istio.io", Namespace: "bank", Name: "bank-vm"},
		{Resource: "gateways.gateway.networking.k8s.io", Namespace: "shop", Name: "shop-edge"},
	}
	return w
}

func TestACallerSeesOnlyWhatItMayList(t *testing.T) {
	i := NewIstioctl(tenants().Fleet, &grants{rules: []string{
		"ann workloadentries.networking.istio.io shop",
		"sre workloadentries.networking.istio.io ",
		"sre gateways.gateway.networking.k8s.io shop",
	}})
	for _, test := range []struct {
		caller api.Caller
		want   []string
	}{
		{api.Caller{User: "ann"}, []string{"shop-vm"}},
		{api.Caller{User: "ann", Groups: []string{"sre"}}, []string{"shop-vm", "bank-vm", "shop-edge"}},
	} {
		for _, name := range []string{syncType, "health", "history", "queue"} {
			body, err := ask(t, i, test.caller, name)
			got := slices.DeleteFunc([]string{"shop-vm", "bank-vm", "shop-edge"}, func(name string) bool { return !strings.Contains(body, name) })
			if diff := cmp.Diff(test.want, got); err != nil || diff != "" {
				t.Errorf("%s for %+v: %v (-want +got):\n%s", name, test.caller, err, diff)
			}
		}
	}
	ann := api.Caller{User: "ann"}
	if body, _ := ask(t, i, ann, "shards"); !strings.Contains(body, `{"id":"a","self":true,"targets":1,"unhealthy":1,"held":0},{"id":"b","targets":0`) {
		t.Errorf("shards: %s", body)
	}
	// The answer must be the same whether or not a name exists.
	for name, want := range map[string]codes.Code{
		"health?ns=bank": codes.PermissionDenied, "health?ns=none": codes.PermissionDenied,
		"health?name=bank-vm": codes.OK, "health?name=none": codes.OK,
	} {
		if body, err := ask(t, i, ann, name); grpcstatus.Code(err) != want || strings.Contains(body, "bank") {
			t.Errorf("%s: got %v %s, want %v", name, err, body, want)
		}
	}
	if _, err := ask(t, i, api.Caller{User: "bob"}, "shards"); grpcstatus.Code(err) != codes.PermissionDenied {
		t.Errorf("a caller with no role: %v", err)
	}
}

func TestPermissionsAreRememberedBrieflyAndFailClosed(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		authorizer := &grants{rules: []string{"ann workloadentries.networking.istio.io shop"}}
		i := NewIstioctl(tenants().Fleet, authorizer)
		expect := func(when string, want codes.Code) {
			t.Helper()
			if _, err := ask(t, i, api.Caller{User: "ann"}, "health"); grpcstatus.Code(err) != want {
				t.Fatalf("%s: got %v, want %v", when, err, want)
			}
		}
		expect("at first", codes.OK)
		authorizer.reviews.Store(0)
		expect("at once again", codes.OK)
		if n := authorizer.reviews.Load(); n != 0 {
			t.Errorf("the second request cost %d reviews", n)
		}
		time.Sleep(answerLife + time.Second)
		authorizer.broken = errors.New("the API server is away")
		expect("with no authorizer", codes.Unavailable)
		authorizer.broken, authorizer.rules = nil, nil
		expect("once the role is gone", codes.PermissionDenied)
	})
}

// slowGrants answers once every review that can be sent is on its way.
type slowGrants struct{ grants }

func (g *slowGrants) Create(ctx context.Context, review *authorizationv1.SubjectAccessReview, options metav1.CreateOptions) (*authorizationv1.SubjectAccessReview, error) {
	time.Sleep(time.Millisecond)
	return g.grants.Create(ctx, review, options)
}

func TestOneRequestSendsNoReviewTwice(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		authorizer := &slowGrants{grants{rules: []string{"ann workloadentries.networking.istio.io shop"}}}
		wanted := sets.New[scope]()
		for _, namespace := range []string{"", "shop", "bank", "web"} {
			wanted.Insert(scope{resourceOf(api.KindEntry), namespace})
		}
		permitted, err := newAccess(authorizer).permitted(t.Context(), api.Caller{User: "ann"}, wanted)
		if n := authorizer.reviews.Load(); err != nil || len(permitted) != 1 || n != 4 {
			t.Errorf("%d reviews gave %v, %v", n, permitted, err)
		}
	})
}

func TestHistoryKeepsTheNewestAndSaysWhatItLeftOut(t *testing.T) {
	w := newWorld()
	for n := range maxHistory {
		w.store(entry("shop", fmt.Sprint("vm-", n)), passing())
	}
	w.store(entry("shop", "vm-7"), failing())
	body, err := ask(t, NewIstioctl(w.Fleet, nil), anyone(), "history?format=table")
	lines := strings.Split(body, "\n")
	if err != nil || len(lines) != maxHistory+2 || !strings.Contains(lines[maxHistory], "Timeout") || !strings.Contains(lines[maxHistory+1], "1 older") {
		t.Errorf("%v: %d lines, ending in %q", err, len(lines), lines[max(len(lines)-2, 0):])
	}
}
