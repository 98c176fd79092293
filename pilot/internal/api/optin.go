package api

import istiov1 "istio.io/client-go/pkg/apis/networking/v1"

const (
	// EnforcedBy names the service, as in "ServiceEntry/pay", for which we set OptIn on an entry.
	EnforcedBy = "pilot-status/enforced-by"
	// EnforcedValue is the value that we then give OptIn. istiod reads it as "true", and we
	// can tell it from a "true" that the entry's manifest gains later.
	EnforcedValue = "True"

	// Routable is a label that operators set to "true" in an entry's spec and in selectors.
	// We override it with "false" in the metadata while the entry is out, for ztunnel.
	Routable = "pilot-status/routable"
)

// EnforcedForService reports whether an entry's OptIn is ours, and not its own.
func EnforcedForService(annotations map[string]string) bool {
	return annotations[EnforcedBy] != "" && annotations[OptIn] == EnforcedValue
}

// EnforcedByValue returns the value of EnforcedBy for a service.
func EnforcedByValue(service Key) string { return string(service.Kind) + "/" + service.Name }

// WantsRoutable reports whether an entry asks us to keep its Routable label.
func WantsRoutable(entry *istiov1.WorkloadEntry) bool {
	return entry.Spec.GetLabels()[Routable] == "true"
}

// Unroutable reports whether an entry has our override of the Routable label.
func Unroutable(entry *istiov1.WorkloadEntry) bool {
	return entry.Labels[Routable] == "false" && WantsRoutable(entry)
}
