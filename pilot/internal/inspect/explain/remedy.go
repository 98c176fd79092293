package explain

import (
	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Remedy gives the likely cause of a reason and its fix. docs/troubleshooting.md says more.
func Remedy(reason health.Reason) string {
	switch reason {
	case health.ProbeSucceeded:
		return "It passes, so there is nothing to do."
	case health.ConnectionRefused:
		return "The host is up and nothing listens on that port. Start the application, or correct the probe's port."
	case health.Unreachable:
		return "There is no route to the address. Check that the host is up and that pilot-status can reach its network."
	case health.Timeout:
		return "No answer came in time. Look for a firewall or NetworkPolicy that drops packets, or raise timeoutSeconds."
	case health.DNSError:
		return "The name does not resolve where the probe runs. Check the record and its spelling."
	case health.TLSError:
		return "The TLS handshake failed. Check the scheme, tls.serverName, the CA and the certificate's dates."
	case health.BadStatus:
		return "The server answers with a status that does not pass. Read its log, and check the path and expect.status."
	case health.BadResponse:
		return "The reply is not the expected one. Check the protocol and expect. Under strict mTLS, use the agent."
	case health.NotServing:
		return "The server says that it is not ready: it is starting, loading or shutting down. Read its log."
	case health.CommandFailed:
		return "The agent's command failed. Run it on the host, as the agent's user."
	case health.Starting:
		return "Its startup probe has not passed yet. If that lasts, the application is not coming up."
	case health.Flapping:
		return "It kept flipping, so it stays out until it has been steady. Find what makes it fail now and then."
	case health.Drained:
		return "Someone has drained it. Undrain it when it may return."
	case health.AgentReported:
		return "The agent on its host reports a failure. Read the message, and that agent's log."
	case health.AgentLost:
		return "Its agent has gone. Check the host and restart the agent. If it is gone for good, hand the entry back to the prober."
	case health.Degraded:
		return "Some of its pods are down. The message names the first cause."
	case health.NoReadyReplicas:
		return "No pod is up. Check that the gateway's pods exist, are ready, and can be reached on the probe's port."
	case health.InvalidProbe:
		return "The probe cannot run as it is written, so health is frozen. Correct what the message names."
	case health.AddressNotAllowed:
		return "pilot-status may not dial this address, so health is frozen. Correct the address, or its --allow-cidr and --deny-cidr. " +
			"For an IPv6 address, pilot-status needs one too."
	case health.MassFailure:
		return "Most entries of the namespace failed at once, or no other member of the service answers, so the fault may lie in " +
			"pilot-status's own network. Check that network and its DNS. If the outage is real, turn the brake off on the entry or its service."
	case health.Disputed:
		return "One replica of pilot-status cannot reach it and another can, so it stays in. Check the route, firewall and " +
			"NetworkPolicy on the way from the replica that fails. If callers fail too, drain it."
	case health.Unproven:
		return "Its probe is new or changed and has passed on no member yet, so it is more likely wrong than all members are. " +
			"Correct the probe's port, path or expectations. If the members are really down, turn the brake off on the service."
	case health.AgentUnknown:
		return "Its agent may be running, but pilot-status cannot get or store its reports, so health is frozen. Correct what the " +
			"message names, such as an admission webhook that is down, and read the logs of the agent and the replica."
	case health.MinHealthy:
		return "It fails, but taking it out would go below " + api.MinHealthy + ". Repair or add members, lower the floor, or drain it."
	case api.NotManaged:
		return "It asks for changes to its entries, which pilot-status may not make. Run pilot-status with " + api.ManageEntries + "."
	case api.DiscoveryFailed:
		return "Its entries are not following its name, so the last ones are kept. Correct what the message names."
	case health.ProberOverloaded:
		return "pilot-status cannot keep up, so its results are discarded. Give it more CPU, descriptors or replicas."
	default:
		return "pilot-status does not write this reason. Find the controller that did."
	}
}
