package mesh

import (
	"slices"

	istiolabel "istio.io/api/label"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// An entry with one of these, or with api.TLSMode, is reached over mutual TLS, even if it names no account.
const (
	tunnelLabel           = "networking.istio.io/tunnel"
	redirectionAnnotation = "ambient.istio.io/redirection"
)

// IsAmbient reports whether a namespace with these labels is in ambient mode.
func IsAmbient(namespaceLabels map[string]string) bool {
	return namespaceLabels[istiolabel.IoIstioDataplaneMode.Name] == "ambient"
}

// ViaZtunnel reports whether ztunnel picks the service's endpoints for the callers in its
// namespace, so that Member.Ambient tells where their traffic goes.
func (s *Service) ViaZtunnel(namespaceLabels map[string]string) bool {
	return s.Routed() && IsAmbient(namespaceLabels) && !s.HasWaypoint(namespaceLabels)
}

// HasWaypoint reports whether ambient callers go through a waypoint, which is sent what sidecars are sent.
func (s *Service) HasWaypoint(namespaceLabels map[string]string) bool {
	waypoint := Overlay(namespaceLabels, s.Object.GetLabels())[istiolabel.IoIstioUseWaypoint.Name]
	return waypoint != "" && waypoint != "none"
}

// FollowsRoutable reports whether the routable label can take an entry out of the service.
func (s *Service) FollowsRoutable(entry *istiov1.WorkloadEntry) bool {
	return s.Selector[api.Routable] == "true" && api.WantsRoutable(entry)
}

// CanHide reports whether an entry may be given HiddenRevision. That takes its whole workload
// from istiod, and with it any identity and the policies on that. istiod must also go on seeing
// an entry that it manages.
func CanHide(entry *istiov1.WorkloadEntry) bool {
	tlsMode, _ := ownLabel(entry, api.TLSMode)
	tunnel, _ := ownLabel(entry, tunnelLabel)
	hasIdentity := entry.Spec.GetServiceAccount() != "" || tlsMode == "istio" || tunnel != "" || entry.Annotations[redirectionAnnotation] == "enabled"
	_, hasRevision := ownLabel(entry, RevisionLabel)
	ofIstiod := entry.Annotations[api.IstioController] != "" || entry.Annotations[api.IstioGroup] != ""
	return !hasIdentity && !ofIstiod && (!hasRevision || IsHidden(entry))
}

// Hides reports whether hiding is what keeps ambient callers from the entry while it is out. The
// routable label does that more gently, but follows only health, and no drain by label.
func (of Membership) Hides(drainedByLabel bool) bool {
	return CanHide(of.Entry) && slices.ContainsFunc(of.Selecting, func(s *Service) bool { return drainedByLabel || !s.FollowsRoutable(of.Entry) })
}
