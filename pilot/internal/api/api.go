// Package api holds the words that the stages share: the names of annotations and
// conditions, and the values that pass from one stage to the next. It does no I/O.
package api

import (
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Annotations that operators set.
const (
	// OptIn makes an object checked. On an entry, a true value also lets istiod act.
	OptIn        = "proxy.istio.io/health-checks-enabled"
	Probe        = "pilot-status/probe"
	StartupProbe = "pilot-status/startup-probe"
	Group        = "pilot-status/group"
	Drain        = "pilot-status/drain"
	MinHealthy   = "pilot-status/min-healthy"
	// Brake, set to BrakeOff on an entry or its group, overrides a MassFailure hold.
	Brake = "pilot-status/brake"
)

// Annotation values with a meaning of their own.
const (
	ProbeAgent = "agent"
	ProbeNone  = "none"
	BrakeOff   = "off"
)

// IsWord reports whether an annotation's text is one of those values, as people type it.
func IsWord(text, word string) bool { return strings.EqualFold(strings.TrimSpace(text), word) }

// Annotations that pilot-status keeps its books in. They are not under istio.io,
// because istiod's cleanup acts on its own annotations whoever set them.
const (
	// AgentReplica names the replica that an entry's agent last connected to.
	AgentReplica = "pilot-status/agent-replica"
	// AutoRegistered marks an entry that was created for an agent and goes with it.
	AutoRegistered = "pilot-status/auto-registered"
)

// Annotations that istiod sets.
const (
	IstioController = "istio.io/workloadController"
	IstioGroup      = "istio.io/autoRegistrationGroup"
)

// Condition types.
const (
	Healthy = "Healthy"
	// PrefixedHealthy stands in for Healthy on kinds whose rules ask for a prefix.
	PrefixedHealthy = "pilot-status/Healthy"
	Held            = "pilot-status/Held"
	// Enforcing is on a service that wants its members enforced. Its time tells new members from older ones.
	Enforcing = "pilot-status/Enforcing"
)

// Checked reports whether an object has opted in, with any value.
func Checked(object metav1.Object) bool {
	_, ok := object.GetAnnotations()[OptIn]
	return ok
}

// TakesOptIn reports whether a service's opt-in can make an entry checked. One that istiod has
// registered gets health only from its sidecar, and only if istiod has opted it in.
func TakesOptIn(entry metav1.Object) bool {
	return entry.GetAnnotations()[IstioController] == "" || Checked(entry)
}

// Enforced reports whether istiod routes by an entry's health.
func Enforced(entry metav1.Object) bool {
	enforced, err := strconv.ParseBool(entry.GetAnnotations()[OptIn])
	return err == nil && enforced
}

// Key names one thing that has health.
type Key struct {
	Kind      Kind
	Namespace string
	Name      string
}

// KeyOf returns the key of an object.
func KeyOf(kind Kind, object metav1.Object) Key {
	return Key{kind, object.GetNamespace(), object.GetName()}
}

// NameOf returns the namespace and name of an object.
func NameOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// NamespacedName returns the key without its kind.
func (k Key) NamespacedName() types.NamespacedName {
	return types.NamespacedName{Namespace: k.Namespace, Name: k.Name}
}

func (k Key) String() string { return string(k.Kind) + "/" + k.Namespace + "/" + k.Name }
