package health

// Fault is the way in which a target fails, which decides how far the failure is believed.
type Fault uint8

const (
	// Unclear is a failure that fits no other Fault, such as a broken reply or handshake.
	Unclear Fault = iota
	// Silence is a connect that timed out or found no route, or a name without an address.
	// The way to the target may be at fault as well as the target.
	Silence
	// Refusal is a connection that the target, or a firewall on the way, turned away.
	Refusal
	// Slowness is a target that accepted the connection and did not answer in time.
	Slowness
	// ClientError is an answer that blames the request, as a 4xx does.
	ClientError
	// SaysDown is a target's own word that it does not serve: a 5xx, NotServing, or a reply that is not as expected.
	SaysDown
	// LostAgent is an agent that is not connected.
	LostAgent
	// AgentReport is an agent's word that its workload is unhealthy.
	AgentReport
)

// Mild reports whether a target with this fault may well serve its callers.
func (f Fault) Mild() bool { return f == Slowness || f == ClientError }
