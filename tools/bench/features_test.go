package bench

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	networking "istio.io/api/networking/v1alpha3"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

// perService is how many members each service of BenchmarkFeatures has.
const perService = 10

// timing is how long one feature took.
type timing struct {
	name    string
	seconds float64
}

// BenchmarkFeatures times what no other benchmark does, among 200 entries and among 2,000, and
// fails for work that grows faster than the fleet.
func BenchmarkFeatures(b *testing.B) {
	const (
		small, large = 200, 2000
		maxGrowth    = 15
		// noise is the time in seconds under which it is mostly that of starting a process.
		noise = 0.1
	)
	env, app := ownCluster(b), startResponder(b)
	before, after := timeFeatures(b, env, app, small), timeFeatures(b, env.Sibling(), app, large)
	for i, feature := range before {
		report(b, feature.seconds, fmt.Sprintf("s-%s-%d", feature.name, small))
		atMost(b, after[i].seconds, maxGrowth*max(feature.seconds, noise), fmt.Sprintf("s-%s-%d", feature.name, large))
	}
}

func timeFeatures(b *testing.B, env *harness.Env, app *responder, entries int) (timings []timing) {
	measure := func(name, want string, do func() string) (got string) {
		timings = append(timings, timing{name, seconds(func() { got = do() })})
		if !strings.Contains(got, want) {
			b.Fatalf("%s lacks %q: %.2000s", name, want, got)
		}
		return got
	}
	command := func(name, args, want string) string {
		return measure(name, want, func() string {
			result := env.CLI(strings.Fields(args)...)
			if result.Code != 0 {
				b.Fatalf("%s: %.2000s", args, fmt.Sprint(result))
			}
			return result.Stdout
		})
	}
	services := entries / perService
	lastEntry, lastService := entryName(entries-1), serviceName(services-1)
	createServices(env, app, services)
	server := serveDirect(env)
	waitSettled(b, entries, server)

	command("wait", "wait services --all", fmt.Sprintf("[%d/%[1]d]", services))
	command("get-services", "get services", lastService)
	command("describe-services", "describe services --all", lastService)
	command("history", "history services", "")
	command("probe", "probe vm-1 --allow-cidr 127.0.0.0/8", "passed")
	command("enable", "enable services --all", fmt.Sprintf("[%d/%[1]d]", entries))
	command("disable", "disable --all --dry-run", fmt.Sprintf("[%d/%[1]d]", entries))
	command("drain-services", "drain services --all --dry-run", fmt.Sprintf("[%d/%[1]d]", services))
	command("undrain", "undrain services --all", fmt.Sprintf("[%d/%[1]d]", services))
	measure("page", lastEntry, func() string { return firstEvent(b, server) })
	measure("istioctl", lastEntry, func() string { return debugAnswer(b, server, "health") })

	server.Stop()
	timings = append(timings, timing{"start", seconds(server.Start)})
	server.Stop()
	command("cleanup", "cleanup --namespaces "+env.Namespace+" --lease-namespace "+env.Namespace, "")

	converted := harness.WriteFile(b, "converted.yaml", command("convert", "convert -f "+writeInline(b, services), lastService))
	command("validate", "validate -f "+converted, fmt.Sprintf("in %d objects", entries+services))
	command("revert", "convert --revert -f "+converted, lastService)
	return timings
}

func serviceName(i int) string { return fmt.Sprint("service-", i) }

// createServices creates checked services, whose members are enforced and pass.
func createServices(env *harness.Env, app *responder, services int) {
	client := env.Istio.NetworkingV1()
	checked := map[string]string{"proxy.istio.io/health-checks-enabled": "true"}
	inParallel(env.T, 0, services*perService, func(i int) error {
		_, err := client.WorkloadEntries(env.Namespace).Create(env.T.Context(), &istiov1.WorkloadEntry{
			ObjectMeta: metav1.ObjectMeta{Name: entryName(i), Annotations: checked},
			Spec: networking.WorkloadEntry{
				Address: app.address(i).Addr().String(),
				Ports:   map[string]uint32{"http": uint32(app.address(i).Port())},
				Labels:  map[string]string{"app": serviceName(i / perService)},
			},
		}, metav1.CreateOptions{})
		return err
	})
	createServiceEntries(env, services, checked)
}

// createServiceEntries creates services that each select the entries whose label app is their name.
func createServiceEntries(env *harness.Env, services int, annotations map[string]string) {
	inParallel(env.T, 0, services, func(i int) error {
		_, err := env.Istio.NetworkingV1().ServiceEntries(env.Namespace).Create(env.T.Context(), &istiov1.ServiceEntry{
			ObjectMeta: metav1.ObjectMeta{Name: serviceName(i), Annotations: annotations},
			Spec: networking.ServiceEntry{
				Hosts:            []string{serviceName(i) + ".example.test"},
				Resolution:       networking.ServiceEntry_STATIC,
				Ports:            []*networking.ServicePort{{Name: "http", Number: 80, Protocol: "HTTP"}},
				WorkloadSelector: &networking.WorkloadSelector{Labels: map[string]string{"app": serviceName(i)}},
			},
		}, metav1.CreateOptions{})
		return err
	})
}

// writeInline writes a file of ServiceEntries that list their own endpoints.
func writeInline(b *testing.B, services int) string {
	var text strings.Builder
	for i := range services {
		fmt.Fprintf(&text, "---\napiVersion: networking.istio.io/v1\nkind: ServiceEntry\nmetadata: {name: %s}\nspec:\n"+
			"  hosts: [%[1]s.example.test]\n  resolution: STATIC\n  ports: [{name: http, number: 80}]\n  endpoints:\n", serviceName(i))
		for member := range perService {
			fmt.Fprintf(&text, "  - address: 2001:db8::%d:%d\n", i, member)
		}
	}
	return harness.WriteFile(b, "inline.yaml", text.String())
}

// firstEvent returns what the page draws first.
func firstEvent(b *testing.B, server *harness.Server) string {
	request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, "http://"+server.DebugAddr+"/api/stream", http.NoBody)
	harness.Must(b, err)
	response, err := http.DefaultClient.Do(request)
	harness.Must(b, err)
	defer response.Body.Close()
	event, err := bufio.NewReader(response.Body).ReadString('\n')
	harness.Must(b, err)
	return event
}

// debugAnswer asks as "istioctl x internal-debug" does.
func debugAnswer(b *testing.B, server *harness.Server, name string) string {
	conn, err := grpc.NewClient(server.GRPCAddr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	harness.Must(b, err)
	defer conn.Close()
	stream, err := discoveryv3.NewAggregatedDiscoveryServiceClient(conn).StreamAggregatedResources(b.Context())
	harness.Must(b, err)
	node := &corev3.Node{Id: harness.NodeID("sidecar", "default")}
	harness.Must(b, stream.Send(&discoveryv3.DiscoveryRequest{Node: node, TypeUrl: "istio.io/debug", ResourceNames: []string{name}}))
	response, err := stream.Recv()
	harness.Must(b, err)
	return string(response.GetResources()[0].GetValue())
}
