package explain

import (
	"regexp"
	"strings"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Advice that validate gives too.
const (
	// RoutableAdvice follows a sentence which says that ztunnel ignores health.
	RoutableAdvice = `An entry with a mesh identity or a revision of its own cannot be hidden from it. Add the label ` + api.Routable +
		`: "true" to each entry's spec.labels and then to the service's selector, and run pilot-status with --manage-entries.`
	// HidingNeeds is what the replicas need to hide an entry from ztunnel.
	HidingNeeds = api.ManageEntries + " and, with --namespaces, --ambient"
	// InlineAdvice is about a ServiceEntry that has no selector.
	InlineAdvice = "istiod cannot route by the health of inline endpoints or DNS hosts, so their health is only reported."
)

// whyKeptIn says what keeps a failing member in, and what ends that.
func whyKeptIn(cause api.Cause) string {
	switch cause {
	case api.NonePasses:
		return "No other endpoint of its service passes, so the service fails open. It goes out as soon as another passes."
	case api.Overloaded:
		return "Its service is overloaded without it, so it stays in. Add members, or shed load."
	case api.NewProbe:
		return "Its probe is new or changed and has passed on no member, so the probe itself may be wrong. " +
			"Check its port, path and expectations."
	case api.FleetFails:
		return "Most of the fleet fails at once, so pilot-status itself may be cut off. Check its own network and DNS first."
	case api.PeerPasses:
		return "One replica of pilot-status cannot reach it and another can, so it stays in. Check the route, firewall and " +
			"NetworkPolicy on the way from the replica that fails. If callers fail too, drain it."
	case api.PeersSilent:
		return "The other replicas of pilot-status have to try it before it goes out. If this lasts, check that they run and reach the API server."
	case api.PacketLoss:
		return "The network is losing packets, so it goes out only after more timeouts than usual."
	case api.Confirming:
		return "Its failure is still being confirmed. If this lasts, read the log of its replica."
	case api.UnderFloor:
		return "Without it, its service would be below the floor in " + api.MinHealthy + ". Repair or add members, lower the floor, or drain it."
	case api.NoCause:
	}
	return ""
}

// Timeout and BadStatus each stand for two faults with different fixes. A condition has no field for
// the fault, and users match on the reasons, so it is read from the prober's words.
const noConnection = ": no connection within "

var clientError = regexp.MustCompile(`: (status 4\d\d|gRPC status (Unauthenticated|PermissionDenied)|the server does not know the service)`)

// Remedy gives the likely cause of a failure, or of any other reason, and its fix. docs/troubleshooting.md says more.
func Remedy(verdict health.Verdict) string {
	switch verdict.Reason {
	case health.ProbeSucceeded:
		return "It passes, so there is nothing to do."
	case health.ConnectionRefused:
		return "Nothing listens on that port, or a firewall rejects the connection. Start the application, or correct the probe's port."
	case health.Unreachable:
		return "There is no route to the address. Check that the host is up and that pilot-status can reach its network."
	case health.Timeout:
		if strings.Contains(verdict.Message, noConnection) {
			return "The host is silent. Check that it is up, and look for a firewall or NetworkPolicy that drops packets from pilot-status."
		}
		return "It accepts connections and then answers too slowly, or not at all. Look for overload or a hang on the host, or raise the probe's timeoutSeconds."
	case health.DNSError:
		return "The name does not resolve where the probe runs. Check the record and its spelling."
	case health.TLSError:
		return "The TLS handshake failed. Check the probe's scheme, tls.serverName and CA, and the certificate's dates."
	case health.BadStatus:
		if clientError.MatchString(verdict.Message) {
			return "The server is up and turns the probe's request down. Check the probe's path, headers and credentials, " +
				"and any rule on the server about who may call."
		}
		return "The application answers with an error. Read its log, and check what it depends on. If that status is normal for it, " +
			"list it under expect.status in the annotation " + api.Probe + "."
	case health.BadResponse:
		return "The reply is not the expected one. Check the probe's protocol and what it expects. If the host has a strict sidecar, give the entry its serviceAccount."
	case health.NotServing:
		return "The server says that it is not ready: it is starting, loading or shutting down. Read its log."
	case health.CommandFailed:
		return "The agent's command failed. Run it on the host, as the agent's user."
	case health.MassFailure, health.MinHealthy, health.Disputed, health.Unproven:
		return whyKeptIn(api.Hold{Reason: verdict.Reason, Message: verdict.Message}.Cause())
	case health.Starting:
		return "Its startup probe has not passed yet. If that lasts, the application is not coming up."
	case health.Flapping:
		return "It kept failing and recovering, so it stays out until it has been steady. Find what makes it fail now and then."
	case health.Drained:
		return "Someone has drained it. Undrain it when it may return."
	case health.AgentReported:
		return "The agent on its host reports a failure. Read the message, and that agent's log."
	case health.AgentLost:
		return "Its agent has gone. Check the host and restart the agent. If it is gone for good, let pilot-status probe the entry again."
	case health.Degraded:
		return "Some of its pods or listeners are down. The message names the first cause."
	case health.Withdrawn:
		return "It stopped answering, so its remote cluster was withdrawn. Repair the gateway: after a run of passes, the cluster returns by itself."
	case health.OtherNetwork:
		return "Callers reach it through the gateway of its network, so it is not dialled. It follows that Gateway's health if the " +
			"Gateway is checked, and else stays in. To check the entry itself, run pilot-status-agent on its host."
	case health.CannotWithdraw:
		return "Its remote cluster cannot be withdrawn. Correct what the message names."
	case health.NoReadyReplicas:
		return "No pod is up. Check that the gateway's pods exist, are ready, and can be reached on the probe's port."
	case health.InvalidProbe:
		return "The probe cannot run as it is written, so health is frozen. Correct what the message names."
	case health.AddressNotAllowed:
		return "pilot-status may not dial this address, so health is frozen. Correct the address, or the flag of serve that the message names. " +
			"To dial an IPv6 address, pilot-status needs one of its own."
	case health.AgentUnknown:
		return "Its agent may be running, but pilot-status cannot get or store its reports, so health is frozen. Correct what the " +
			"message names, such as an admission webhook that is down, and read the logs of the agent and the replica."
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
