package traffic

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
)

type (
	object = map[string]any
	labels = map[string]string
)

// mesh is the objects of one namespace.
type mesh struct {
	namespace string
	objects   []object
	// hosts has each service's host, by its kind and name.
	hosts map[string]string
	// names has the name of the entry or pod at each address.
	names map[string]string
}

type generator struct {
	*rand.Rand
	mesh
	seed int
	pods []pod
	// revisions is set when the services are ServiceEntries of one revision, so that an entry may be of another.
	revisions bool
}

type pod struct {
	name, ip string
	labels   labels
	ready    bool
}

func pick[T any](g *generator, options ...T) T { return options[g.IntN(len(options))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// maybe sets a key to one of the values, one time in n.
func maybe[V any](g *generator, n int, in map[string]V, key string, values ...V) {
	if g.oneIn(n) {
		in[key] = pick(g, values...)
	}
}

func generate(seed int) mesh {
	g := &generator{
		Rand: rand.New(rand.NewPCG(uint64(seed), 0)),
		mesh: mesh{namespace: fmt.Sprint("m", seed), hosts: map[string]string{}, names: map[string]string{}},
		seed: seed,
	}
	g.revisions = g.oneIn(8)
	for i := range 6 {
		g.entry(i)
	}
	for i := range pick(g, 0, 0, 2) {
		g.pod(i)
	}
	for i := range 5 {
		if !g.revisions && g.oneIn(3) {
			g.service(i)
		} else {
			g.serviceEntry(i)
		}
	}
	return g.mesh
}

func (g *generator) add(kind string, metadata, rest object) {
	rest["kind"] = kind
	rest["metadata"] = metadata
	g.objects = append(g.objects, rest)
}

func (g *generator) workloadLabels() labels {
	l := labels{"app": pick(g, "a", "a", "a", "b")}
	maybe(g, 2, l, "pilot-status/role", "primary", "replica")
	maybe(g, 2, l, "pilot-status/routable", "true")
	return l
}

func (g *generator) entry(i int) {
	name := fmt.Sprint("e", i)
	ip := fmt.Sprintf("10.%d.%d.%d", g.seed/256, g.seed%256, i+1)
	address := pick(g, ip, ip, ip, ip, fmt.Sprintf("fd00::%x:%d", g.seed, i+1), name+".test", "unix:///"+name)
	g.names[strings.TrimPrefix(address, "unix://")] = name

	inSpec := g.workloadLabels()
	maybe(g, 8, inSpec, "topology.kubernetes.io/zone", "a", "b")
	maybe(g, 8, inSpec, "topology.istio.io/network", "n1", "n2")
	maybe(g, 12, inSpec, "istio.io/draining", "true", "")
	maybe(g, 12, inSpec, "istio.io/rev", "pilot-status-out")
	spec := object{"address": address, "labels": inSpec}
	maybe[any](g, 2, spec, "locality", "east", "east/a", "east/a/x", "west/a", "east/b")
	maybe[any](g, 6, spec, "network", "n1", "n2")
	if !strings.HasPrefix(address, "unix://") {
		maybe[any](g, 2, spec, "ports", object{"http": 81}, object{"web": 82}, object{"http": 83, "tcp": 84})
	}

	inMetadata := labels{}
	maybe(g, 8, inMetadata, "app", "a", "b")
	maybe(g, 5, inMetadata, pick(g, "istio-locality", "topology.istio.io/locality"), "east.a", "west.b.x")
	maybe(g, 5, inMetadata, "pilot-status/routable", "false")
	maybe(g, 10, inMetadata, "istio.io/draining", "true")
	maybe(g, 8, inMetadata, "istio.io/rev", "pilot-status-out", "default")
	if g.revisions {
		maybe(g, 2, inMetadata, "istio.io/rev", "other")
	}
	metadata := object{"name": name}
	if len(inMetadata) > 0 {
		metadata["labels"] = inMetadata
	}
	if !g.oneIn(3) {
		metadata["annotations"] = labels{"proxy.istio.io/health-checks-enabled": pick(g, "true", "True", "1", "observe", "false")}
	}

	rest := object{"spec": spec}
	if !g.oneIn(6) {
		rest["status"] = object{"conditions": []object{{"type": "Healthy", "status": pick(g, "True", "True", "True", "True", "False", "False", "Unknown")}}}
	}
	g.add("WorkloadEntry", metadata, rest)
}

func (g *generator) pod(i int) {
	p := pod{name: fmt.Sprint("p", i), ip: fmt.Sprintf("10.%d.%d.%d", g.seed/256, g.seed%256, i+101), labels: g.workloadLabels(), ready: !g.oneIn(3)}
	g.pods = append(g.pods, p)
	g.names[p.ip] = p.name
	ready := map[bool]string{true: "True", false: "False"}[p.ready]
	g.add("Pod", object{"name": p.name, "labels": p.labels}, object{
		"spec":   object{"containers": []object{{"name": "c", "image": "c"}}},
		"status": object{"phase": "Running", "podIP": p.ip, "conditions": []object{{"type": "Ready", "status": ready}}},
	})
}

func (g *generator) selector() labels {
	l := labels{}
	if !g.oneIn(4) {
		l["app"] = "a"
	}
	maybe(g, 5, l, "pilot-status/role", "primary", "replica")
	maybe(g, 4, l, "pilot-status/routable", "true")
	if g.oneIn(3) {
		maps.Copy(l, pick(g,
			labels{"topology.kubernetes.io/region": "east"}, labels{"topology.kubernetes.io/zone": "a"}, labels{"topology.istio.io/subzone": "x"},
			labels{"topology.istio.io/network": "n1"}, labels{"topology.istio.io/cluster": "Kubernetes"}))
	}
	return l
}

func (g *generator) serviceEntry(i int) {
	name := fmt.Sprint("s", i)
	resolution := pick(g, "STATIC", "STATIC", "STATIC", "DNS", "DNS", "DNS_ROUND_ROBIN", "DNS_ROUND_ROBIN", "NONE", "DYNAMIC_DNS")
	host := name + "." + g.namespace + ".test"
	if resolution == "DYNAMIC_DNS" {
		host = "*." + host
	}
	g.hosts["ServiceEntry/"+name] = host
	ports := []object{{"name": "http", "number": 80, "protocol": "HTTP"}}
	maybe[any](g, 2, ports[0], "targetPort", 8080)
	if g.oneIn(4) {
		ports = append(ports, object{"name": "tcp", "number": 90, "protocol": "TCP"})
	}
	metadata := object{"name": name}
	if g.revisions {
		metadata["labels"] = labels{"istio.io/rev": "default"}
	}
	g.add("ServiceEntry", metadata, object{"spec": object{
		"hosts": []string{host}, "resolution": resolution, "ports": ports, "workloadSelector": object{"labels": g.selector()},
	}})
}

func (g *generator) service(i int) {
	name := fmt.Sprint("k", i)
	g.hosts["Service/"+name] = name + "." + g.namespace + ".svc.cluster.local"
	selector := g.selector()
	port := object{"name": "http", "port": 80}
	maybe[any](g, 2, port, "targetPort", 8080, "web")
	spec := object{"selector": selector, "ports": []object{port}}
	maybe[any](g, 8, spec, "clusterIP", "None")
	g.add("Service", object{"name": name}, object{"spec": spec})

	// No controller runs, so this is what it would write.
	var endpoints []object
	for _, p := range g.pods {
		merged := maps.Clone(p.labels)
		maps.Copy(merged, selector)
		if len(selector) > 0 && maps.Equal(merged, p.labels) {
			endpoints = append(endpoints, object{
				"addresses": []string{p.ip}, "conditions": object{"ready": p.ready}, "targetRef": object{"kind": "Pod", "namespace": g.namespace, "name": p.name},
			})
		}
	}
	if len(endpoints) > 0 {
		g.add("EndpointSlice", object{"name": name, "labels": labels{"kubernetes.io/service-name": name}},
			object{"addressType": "IPv4", "ports": []object{{"name": "http", "port": 8080}}, "endpoints": endpoints})
	}
}
