package ingest

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

const leftToAnother = "is left to another controller: its " + api.Probe + " is " + api.ProbeNone

// authorizeNode checks what an agent says of itself against who it is. It comes before
// any look-up, so that a caller learns nothing of other namespaces.
func authorizeNode(caller api.Caller, n node) error {
	switch {
	case caller.Anonymous:
		return nil
	case caller.ServiceAccount == "":
		return status.Errorf(codes.PermissionDenied, "%q is not a service account, as an agent must be", caller.User)
	case caller.Namespace != n.entry.Namespace:
		return status.Errorf(codes.PermissionDenied, "service account %s/%s may not report for namespace %s",
			caller.Namespace, caller.ServiceAccount, n.entry.Namespace)
	case n.serviceAccount != "" && n.serviceAccount != caller.ServiceAccount:
		return status.Errorf(codes.PermissionDenied, "the agent calls itself service account %.100q, but its identity is %s/%s",
			n.serviceAccount, caller.Namespace, caller.ServiceAccount)
	default:
		return nil
	}
}

// admit says why a session may not speak for an entry, if it may not.
func (in *Ingest) admit(s *session, entry *istiov1.WorkloadEntry) error {
	name, account := api.NameOf(entry), entry.Spec.GetServiceAccount()
	refuse := func(cause string) error {
		return status.Errorf(codes.FailedPrecondition, "WorkloadEntry %s %s", name, cause)
	}
	ofIstiod := entry.Annotations[api.IstioController] != ""
	identified := !s.hosted && !s.caller.Anonymous
	switch {
	case identified && account != "" && account != s.caller.ServiceAccount:
		return status.Errorf(codes.PermissionDenied, "WorkloadEntry %s is for service account %q, not %q", name, account, s.caller.ServiceAccount)
	case !in.options.Owns(entry):
		return refuse("belongs to another revision")
	case !in.checked(entry):
		return refuse("is not checked: neither it nor its services have the annotation " + api.OptIn)
	case ofIstiod && !in.ofHost(s, entry):
		return refuse("belongs to istiod: it has the annotation " + api.IstioController)
	case in.leftToOthers(entry):
		return refuse(leftToAnother)
	case identified && account == "" && !in.expectsAgent(entry):
		return status.Errorf(codes.PermissionDenied, "WorkloadEntry %s is probed centrally: to hand it to an agent, set its serviceAccount to %q, or its %s to %q",
			name, s.caller.ServiceAccount, api.Probe, api.ProbeAgent)
	default:
		return nil
	}
}

// ofHost reports whether the session comes from the very istiod that holds the entry.
func (in *Ingest) ofHost(s *session, entry *istiov1.WorkloadEntry) bool {
	return s.hosted && entry.Annotations[api.IstioController] == in.options.Replica
}

func (in *Ingest) leftToOthers(entry *istiov1.WorkloadEntry) bool {
	return in.probeIs(entry, api.ProbeNone, api.OwnerOther)
}

// expectsAgent reports whether an entry asks for an agent, or has been given to one already.
func (in *Ingest) expectsAgent(entry *istiov1.WorkloadEntry) bool {
	return givenToAgent(entry.Annotations) || in.probeIs(entry, api.ProbeAgent, api.OwnerAgent)
}

func givenToAgent(annotations map[string]string) bool {
	return annotations[api.AgentReplica] != "" || annotations[api.AutoRegistered] != ""
}

// probeIs reports whether the probe that applies to an entry is the word that gives it an owner.
func (in *Ingest) probeIs(entry *istiov1.WorkloadEntry, word string, owner api.Owner) bool {
	if own, ok := entry.Annotations[api.Probe]; ok {
		return api.IsWord(own, word)
	}
	// One of its services may say so. But a target may be older than the entry, and owe its owner to an annotation that is gone.
	target, ok := in.options.Ledger.Lookup(api.KeyOf(api.KindEntry, entry))
	if !ok || target.UID != entry.UID || target.Owner != owner || target.Annotations[api.Probe] != "" {
		return false
	}
	return owner != api.OwnerAgent || !givenToAgent(target.Annotations)
}

// checked reports whether an entry has opted in, by itself or through a service.
func (in *Ingest) checked(entry *istiov1.WorkloadEntry) bool {
	target, ok := in.options.Ledger.Lookup(api.KeyOf(api.KindEntry, entry))
	return api.Checked(entry) || ok && target.UID == entry.UID && target.OptedInBy != api.Key{}
}
