package ingest

import (
	"cmp"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
)

// version is one state of one entry.
type version struct {
	uid             types.UID
	resourceVersion string
}

func versionOf(entry metav1.Object) version {
	return version{entry.GetUID(), entry.GetResourceVersion()}
}

// overtakes reports whether another replica has claimed an entry since we did. It orders
// claims by resource version, and so by no replica's clock.
func overtakes(entry metav1.Object, replica string, claim version) bool {
	holder := entry.GetAnnotations()[api.AgentReplica]
	return holder != "" && holder != replica && claim.uid == entry.GetUID() && !api.Older(entry.GetResourceVersion(), claim.resourceVersion)
}

// entryForLocked returns the entry that a session may speak for. If it does not exist, it is
// the one to register.
func (in *Ingest) entryForLocked(s *session) (entry *istiov1.WorkloadEntry, exists bool, err error) {
	name := s.node.entry
	switch {
	case !in.options.Cluster.Watches(name.Namespace):
		return nil, false, status.Errorf(codes.FailedPrecondition, "namespace %s is not among this server's --namespaces", name.Namespace)
	case in.entries.State() != kube.Live || s.node.group != "" && in.groups.State() != kube.Live:
		return nil, false, errLoading
	case in.isGoneLocked(s.caller.Account()):
		return nil, false, status.Errorf(codes.PermissionDenied, "service account %s does not exist", s.caller.Account())
	}
	if entry, ok := in.entries.Get(name); ok {
		return entry, true, in.admit(s, entry)
	}
	if s.node.group == "" {
		return nil, false, status.Errorf(codes.NotFound, "WorkloadEntry %s does not exist", name)
	}
	groupName := types.NamespacedName{Namespace: name.Namespace, Name: s.node.group}
	group, ok := in.groups.Get(groupName)
	switch {
	case !ok:
		return nil, false, status.Errorf(codes.FailedPrecondition, "WorkloadGroup %s does not exist", groupName)
	case group.DeletionTimestamp != nil:
		return nil, false, status.Errorf(codes.FailedPrecondition, "WorkloadGroup %s is being deleted", groupName)
	case !in.options.Owns(group):
		return nil, false, status.Errorf(codes.FailedPrecondition, "WorkloadGroup %s belongs to another revision", groupName)
	case api.IsWord(group.Annotations[api.Probe], api.ProbeNone):
		return nil, false, status.Errorf(codes.FailedPrecondition, "WorkloadGroup %s %s", groupName, leftToAnother)
	}
	entry = newEntry(group, s.node, in.options.Replica)
	return entry, false, cmp.Or(in.admit(s, entry), in.registrations.Check(accountOf(entry)))
}

// alignLocked binds, unbinds or ends a session as the cache demands, and returns the
// write that the session needs, if any.
func (in *Ingest) alignLocked(s *session) change {
	s.settled = false
	entry, exists, err := in.entryForLocked(s)
	switch {
	case err != nil && s.hosted: // There is no stream to end, and no one would call again.
		in.bindLocked(s, "")
		return change{}
	case err != nil:
		in.endLocked(s, err)
		return change{}
	case !exists:
		in.bindLocked(s, "")
		return change{action: register, entry: entry}
	}
	s.seen = entry.UID
	in.bindLocked(s, entry.UID)
	if in.ofHost(s, entry) { // istiod's own annotation is the claim.
		s.settled = true
		return change{}
	}
	holder := entry.Annotations[api.AgentReplica]
	if overtakes(entry, in.options.Replica, s.claim) {
		in.displaceLocked(s, status.Errorf(codes.Aborted, "a newer stream reports for WorkloadEntry %s, to replica %.100q", s.node.entry, holder))
		return change{}
	}
	s.warning = s.expiryWarning(time.Now())
	wanted := annotations{api.AgentReplica: &in.options.Replica, api.AgentExpiry: nil, api.AgentRefused: nil}
	if s.warning != "" {
		wanted[api.AgentExpiry] = new(s.warning)
	}
	if holder != in.options.Replica {
		return change{claim, entry, wanted}
	}
	s.settled = true
	if s.claim.uid != entry.UID {
		s.claim = versionOf(entry)
	}
	if entry.Annotations[api.AgentExpiry] != s.warning || entry.Annotations[api.AgentRefused] != "" {
		return change{annotate, entry, wanted}
	}
	return change{}
}
