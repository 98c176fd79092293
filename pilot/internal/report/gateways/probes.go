package gateways

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// defaultProbe is the readiness endpoint of Istio's proxies.
const defaultProbe = "http://:15021/healthz/ready"

// Core probes instances, and tells Reporter.Decided what comes of it. No method blocks.
type Core interface {
	Put(*api.Target)
	Delete(api.Key)
	// Corroborate finds out whether the failure of some targets is their own.
	Corroborate(failing []api.Key, witnesses []*api.Target, done func(api.Corroboration))
}

// probes has the core probe each distinct instance and check for as long as a Gateway uses it.
type probes struct {
	core Core

	mu        sync.Mutex
	shared    map[api.Key]*sharedProbe
	byGateway map[api.Key][]api.GatewayPod
}

type sharedProbe struct {
	users    int
	decision api.Decision
}

func newProbes(core Core) *probes {
	return &probes{core: core, shared: map[api.Key]*sharedProbe{}, byGateway: map[api.Key][]api.GatewayPod{}}
}

// targetOf aims a probe at one address of an instance. The target has the zero Placement,
// since it exists only where one of its Gateways is looked after.
func targetOf(namespace string, r *instance, address string, spec *probe.Spec) (*api.Target, error) {
	at := probe.Endpoint{Address: address, Ports: r.namedPorts(), Namespace: namespace, NoSecrets: true}
	at.Own = r.serves || r.uid != "" && r.namespace == namespace || asksOnlyReadiness(spec, at)
	check, err := spec.Bind(at)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256([]byte(string(r.uid) + check.Key()))
	return &api.Target{
		Key:     api.Key{Kind: api.KindGatewayPod, Namespace: r.namespace, Name: fmt.Sprintf("%s@%x", r.name, digest[:8])},
		UID:     r.uid,
		Address: address,
		Probe:   check,
		Owner:   api.OwnerProber,
	}, nil
}

// asksOnlyReadiness reports whether a probe sends what defaultProbe does, and expects no more.
func asksOnlyReadiness(spec *probe.Spec, at probe.Endpoint) bool {
	usual, _ := parseProbe(defaultProbe)
	want, errUsual := usual.Bind(at)
	got, err := spec.Bind(at)
	return errUsual == nil && err == nil && got.String() == want.String() && got.Fingerprint() == want.Fingerprint()
}

// placeWith makes a target one Gateway's own. Every replica can then hold it, so that peers may try it.
func placeWith(target *api.Target, gateway api.Key) {
	target.Key.Name += "@" + string(gateway.Kind) + "." + gateway.Name
	target.Placement = api.Placement{Key: gateway}
}

// acquire adds a user to a target, and returns the decision about it so far. A target
// that is new starts from seed.
func (p *probes) acquire(target *api.Target, seed health.Verdict) api.Decision {
	p.mu.Lock()
	defer p.mu.Unlock()
	shared := p.shared[target.Key]
	if shared == nil {
		shared = &sharedProbe{}
		target.Stored.Health = seed
		p.shared[target.Key] = shared
		p.core.Put(target)
	}
	shared.users++
	return shared.decision
}

// assign records a Gateway's pods, whose targets it has just acquired, and releases what it had before.
func (p *probes) assign(gateway api.Key, pods []api.GatewayPod) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, pod := range p.byGateway[gateway] {
		if pod.Trouble != "" {
			continue
		}
		shared := p.shared[pod.Key]
		shared.users--
		if shared.users == 0 {
			delete(p.shared, pod.Key)
			p.core.Delete(pod.Key)
		}
	}
	p.byGateway[gateway] = pods
	if len(pods) == 0 {
		delete(p.byGateway, gateway)
	}
}

func (p *probes) decided(key api.Key, decision api.Decision) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if shared := p.shared[key]; shared != nil {
		shared.decision = decision
	}
}

func (p *probes) of(gateway api.Key) []api.GatewayPod {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.byGateway[gateway]), func(pod api.GatewayPod) bool { return pod.Key.Kind == api.KindListener })
}

func (p *probes) users() map[api.Key][]api.Key {
	p.mu.Lock()
	defer p.mu.Unlock()
	users := map[api.Key][]api.Key{}
	for gateway, pods := range p.byGateway {
		for _, pod := range pods {
			users[pod.Key] = append(users[pod.Key], gateway)
		}
	}
	return users
}

// parseProbe reads a Gateway's probe annotation. A blank one asks for the default.
func parseProbe(text string) (*probe.Spec, api.Hold) {
	switch word := strings.TrimSpace(text); {
	case word == "":
		text = defaultProbe
	case strings.EqualFold(word, api.ProbeAgent):
		return nil, invalidProbe(fmt.Errorf("%q is only for WorkloadEntries", api.ProbeAgent))
	}
	spec, err := probe.Parse(text)
	if err != nil {
		return nil, invalidProbe(err)
	}
	return spec, api.Hold{}
}

func invalidProbe(err error) api.Hold {
	return api.Invalid(fmt.Errorf("%s: %w", api.Probe, err))
}
