package api

// GatewayPod is one pod or address behind a gateway.
type GatewayPod struct {
	// Key is that of its Target. A pod with Trouble has no Target, and Key only names it.
	Key Key
	// Trouble says why it is down without having been probed, as when it is not ready.
	Trouble string
}
