// Package traffic asks a stock istiod who gets traffic in generated meshes. The meshes and its
// answers are kept in one file, to which a unit test of pilot/internal/mesh holds the model.
package traffic

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
)

const recording = "pilot/internal/mesh/testdata/istiod.txt"

//nolint:gochecknoglobals // Flags of a test are.
var (
	meshes = flag.Int("meshes", 40, "how many meshes to generate")
	record = flag.Bool("record", false, "write istiod's answers to "+recording)
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestAStockIstiodAnswersAsRecorded(t *testing.T) {
	harness.NeedIstio(t, "pilot-discovery")
	env := harness.Private(t, sandbox.Options{Backend: sandbox.Full, NoGatewayAPI: true})
	var all []mesh
	for seed := 1; seed <= *meshes; seed++ {
		all = append(all, generate(seed))
		create(env, all[seed-1])
	}
	istiod := env.Istiod(harness.IstiodOptions{Env: []string{"PILOT_ENABLE_AMBIENT=true", "REVISION=default"}})
	path := filepath.Join(harness.Root(t), recording)
	want, err := os.ReadFile(path)
	harness.Must(t, err)
	harness.Eventually(t, func() error {
		if *record { // Nothing says when istiod has settled, but that it answers the same again.
			want = []byte(ask(env, istiod, all))
			time.Sleep(3 * time.Second)
		}
		if diff := cmp.Diff(string(want), ask(env, istiod, all)); diff != "" {
			return fmt.Errorf("(-%s +istiod):\n%s", recording, diff)
		}
		return nil
	})
	if *record {
		harness.Must(t, os.WriteFile(path, want, 0o600))
	}
}

func create(env *harness.Env, m mesh) {
	env = env.In(m.namespace)
	for _, o := range m.objects {
		kind := o["kind"].(string)
		version := map[string]string{"Pod": "v1", "Service": "v1", "EndpointSlice": "discovery.k8s.io/v1"}[kind]
		if version == "" {
			version = "networking.istio.io/v1"
		}
		applied := maps.Clone(o)
		applied["apiVersion"] = version
		delete(applied, "status")
		env.Apply(encode(env.T, applied))
		if status, has := o["status"]; has {
			plural := map[string]string{"Pod": "pods", "WorkloadEntry": "workloadentries"}[kind]
			env.Object(version, plural, o["metadata"].(object)["name"].(string)).PatchStatus(encode(env.T, object{"status": status}))
		}
	}
}

func encode(t testing.TB, o object) string {
	text, err := json.Marshal(o)
	harness.Must(t, err)
	return string(text)
}

// ask returns the recording. Each mesh is a paragraph: its objects, and then for each service a line
// with what sidecars are sent and what ambient lists. An entry is NAME:PORT, and a pod its name.
func ask(env *harness.Env, istiod *harness.Istiod, all []mesh) string {
	sidecars := askAsSidecar(env, istiod)
	ambient := askAmbient(env.T, istiod)
	var text strings.Builder
	for _, m := range all {
		fmt.Fprintln(&text, m.namespace)
		for _, o := range m.objects {
			fmt.Fprintln(&text, encode(env.T, o))
		}
		for _, service := range slices.Sorted(maps.Keys(m.hosts)) {
			var sent []string
			for _, endpoint := range sidecars[m.hosts[service]] {
				sent = append(sent, endpoint.in(m))
			}
			fmt.Fprintf(&text, "%s sidecars=%s ambient=%s\n", service, list(sent), list(ambient[m.namespace+"/"+m.hosts[service]]))
		}
		fmt.Fprintln(&text)
	}
	return text.String()
}

func list(items []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(items))), ",")
}

// endpoint is zero for a cluster that goes wherever the caller chose.
type endpoint struct {
	address string
	port    uint32
}

func (e endpoint) in(m mesh) string {
	switch name := m.names[e.address]; {
	case e == endpoint{}:
		return "passthrough"
	case strings.HasPrefix(name, "p"):
		return name
	default:
		return fmt.Sprintf("%s:%d", name, e.port)
	}
}

// askAsSidecar returns the endpoints of each host.
func askAsSidecar(env *harness.Env, istiod *harness.Istiod) map[string][]endpoint {
	t := env.T
	client, node := env.DialADS(istiod, "sidecar")
	// A proxy is sent only the addresses of the families that it has.
	node.Metadata.Fields["INSTANCE_IPS"] = structpb.NewStringValue("127.0.1.1,fd00::ffff")
	stream, err := client.StreamAggregatedResources(t.Context())
	harness.Must(t, err)
	fetch := func(typeURL string, names []string) *discoveryv3.DiscoveryResponse {
		harness.Must(t, stream.Send(&discoveryv3.DiscoveryRequest{Node: node, TypeUrl: typeURL, ResourceNames: names}))
		for {
			response, err := stream.Recv()
			harness.Must(t, err)
			if response.GetTypeUrl() == typeURL {
				return response
			}
		}
	}
	byHost := map[string][]endpoint{}
	hostOf := func(cluster string) string { return cluster[strings.LastIndex(cluster, "|")+1:] }
	var byEDS []string
	for _, packed := range fetch(harness.ClusterType, nil).GetResources() {
		cluster := &clusterv3.Cluster{}
		harness.Must(t, packed.UnmarshalTo(cluster))
		host := hostOf(cluster.GetName())
		switch {
		case cluster.GetType() == clusterv3.Cluster_EDS:
			byEDS = append(byEDS, cluster.GetName())
		case cluster.GetLoadAssignment() == nil:
			byHost[host] = append(byHost[host], endpoint{})
		default:
			byHost[host] = append(byHost[host], endpointsOf(cluster.GetLoadAssignment())...)
		}
	}
	for _, packed := range fetch(harness.EndpointType, byEDS).GetResources() {
		assignment := &endpointv3.ClusterLoadAssignment{}
		harness.Must(t, packed.UnmarshalTo(assignment))
		host := hostOf(assignment.GetClusterName())
		byHost[host] = append(byHost[host], endpointsOf(assignment)...)
	}
	return byHost
}

func endpointsOf(assignment *endpointv3.ClusterLoadAssignment) []endpoint {
	var endpoints []endpoint
	for _, locality := range assignment.GetEndpoints() {
		for _, e := range locality.GetLbEndpoints() {
			at := e.GetEndpoint().GetAddress()
			if e.GetHealthStatus() != corev3.HealthStatus_UNHEALTHY {
				endpoints = append(endpoints, endpoint{at.GetSocketAddress().GetAddress() + at.GetPipe().GetPath(), at.GetSocketAddress().GetPortValue()})
			}
		}
	}
	return endpoints
}

// askAmbient returns the entries of each NAMESPACE/HOST. ztunnel's own type is in no module that we may import.
func askAmbient(t testing.TB, istiod *harness.Istiod) map[string][]string {
	var index struct {
		Workloads []struct {
			UID, Name string
			Services  map[string]struct{ Ports []struct{ TargetPort int } }
		}
	}
	harness.Must(t, json.Unmarshal([]byte(istiod.Debug("/debug/ambientz")), &index))
	byHost := map[string][]string{}
	for _, workload := range index.Workloads {
		for host, service := range workload.Services {
			for _, port := range service.Ports {
				if strings.Contains(workload.UID, "/WorkloadEntry/") {
					byHost[host] = append(byHost[host], fmt.Sprintf("%s:%d", workload.Name, port.TargetPort))
				}
			}
		}
	}
	return byHost
}
