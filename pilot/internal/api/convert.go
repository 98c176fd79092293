package api

// Names in what the convert command prints. The server ignores them.
const (
	// ServiceLabel ties the entries of a converted ServiceEntry to it. A label of its own keeps
	// the selector from taking any other entry or pod.
	ServiceLabel = "pilot-status/service"
	// ConvertedFrom, on a ServiceEntry, records what the conversion overwrote.
	ConvertedFrom = "pilot-status/converted-from"
)
