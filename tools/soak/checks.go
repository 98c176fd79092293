package soak

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
	"github.com/pilot-status/pilot-status/tools/sandbox/faultproxy"
)

// quietFor is long enough to tell one prober from two, at one probe a second.
const quietFor = 4 * time.Second

// surveyHits is the most that a member of a pair that fails open is tried as a witness in that time: by all
// replicas, for the replica of each member, which asks every five seconds.
const surveyHits = 2 * replicaCount

// headroom is how much more of each a replica may use than any did before the faults. It
// covers agents that have all moved to one replica, probes in flight, and the 128
// idle sockets that a burst of probes can leave for reuse.
func headroom() map[string]float64 {
	return map[string]float64{"go_goroutines": 60, "process_open_fds": 25 + 128}
}

func (w *world) checkSettled(ctx context.Context) []Violation {
	if found := w.checkState(ctx); len(found) > 0 {
		return found
	}
	return slices.Concat(w.checkQuiet(ctx), w.checkState(ctx))
}

func (w *world) checkState(ctx context.Context) []Violation {
	return slices.Concat(w.checkStored(ctx), w.checkLeases(ctx, replicaCount), w.checkReplicas(ctx))
}

func (w *world) checkStored(ctx context.Context) (found []Violation) {
	objects, listed := map[string]*unstructured.Unstructured{}, map[schema.GroupVersionResource]bool{istioResource("workloadgroups"): true}
	for _, s := range w.truth.subjects {
		listed[s.resource()] = true
	}
	for resource := range listed {
		list, err := w.cluster.Dynamic.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return []Violation{violation(Truth, "cannot list %s: %v", resource.Resource, err)}
		}
		for i := range list.Items {
			objects[list.Items[i].GetName()] = &list.Items[i]
		}
	}
	healthy, members := 0, 0
	for _, s := range w.truth.subjects {
		now := w.truth.of(s)
		found = append(found, compare(s, now, w.truth.failsOpen(s), objects[s.name])...)
		if s.kind == probedEntry && s.service == "" {
			if members++; !now.failing {
				healthy++
			}
		}
	}
	want := fmt.Sprintf("%d of %d healthy", healthy, members)
	if got := find(statusOf(objects[probedGroup]), "conditions", "type", harness.Healthy)["message"]; got != want {
		found = append(found, violation(Truth, "the group %s says %q, want %q", probedGroup, got, want))
	}
	return found
}

func compare(s *subject, now state, failsOpen bool, object *unstructured.Unstructured) []Violation {
	switch {
	case object == nil && now.gone:
		return nil
	case object == nil:
		return []Violation{violation(Truth, "%s does not exist", s.name)}
	case now.gone:
		return []Violation{violation(NoLeak, "%s outlives its agent", s.name)}
	}
	// Of members that all fail, those that were in stay in, and those that were out stay out.
	if failsOpen && healthOf(s, object)["status"] == "True" {
		if find(statusOf(object), "conditions", "type", harness.Held) == nil {
			return []Violation{violation(Truth, "%s fails, and is in without a hold", s.name)}
		}
		return nil
	}
	want := map[bool]string{false: "True", true: "False"}[now.failing]
	if got := healthOf(s, object); got["status"] != want || got["observedGeneration"] != object.GetGeneration() {
		return []Violation{violation(Truth, "%s has %v, want %s at generation %d", s.name, got, want, object.GetGeneration())}
	}
	if held := find(statusOf(object), "conditions", "type", harness.Held); held != nil {
		return []Violation{violation(Truth, "%s is held: %v", s.name, held)}
	}
	return nil
}

func (w *world) checkLeases(ctx context.Context, want int) []Violation {
	list, err := w.cluster.Kube.CoordinationV1().Leases(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return []Violation{violation(NoLeak, "cannot list Leases: %v", err)}
	}
	if len(list.Items) != want {
		return []Violation{violation(NoLeak, "there are %d Leases, want %d", len(list.Items), want)}
	}
	return nil
}

// checkReplicas compares what the replicas say that they hold with what there is.
func (w *world) checkReplicas(ctx context.Context) (found []Violation) {
	var entries, agents float64
	scrapes := make([]sandbox.Metrics, len(w.replicas))
	for i, r := range w.replicas {
		var err error
		if scrapes[i], err = r.Metrics(ctx); err != nil {
			return []Violation{violation(NoCrash, "replica %s does not answer: %v", r.name, err)}
		}
		found = append(found, r.checkQueue(ctx, scrapes[i])...)
		for metric, usual := range w.usual {
			if got, _ := w.use(scrapes[i], metric); got > usual+headroom()[metric] {
				found = append(found, violation(NoLeak, "replica %s has %s %v, up from at most %v", r.name, metric, got, usual))
			}
		}
	}
	for _, s := range w.truth.subjects {
		if gone := w.truth.of(s).gone; !gone && s.hasAgent() {
			entries, agents = entries+1, agents+1
		} else if s.kind == probedEntry {
			entries++
		}
	}
	for _, sum := range []struct {
		want   float64
		metric string
		labels []string
	}{
		{replicaCount * replicaCount, "pilot_status_replicas", nil},
		{entries, "pilot_status_targets", []string{"kind=WorkloadEntry"}},
		{agents, "pilot_status_agents_connected", nil},
		{0, "pilot_status_replica_fenced", nil},
		{0, "pilot_status_replica_blind", nil},
	} {
		got, exported := 0.0, true
		for _, scrape := range scrapes {
			value, ok := scrape.Sum(sum.metric, sum.labels...)
			got, exported = got+value, exported && ok
		}
		if got != sum.want || !exported {
			found = append(found, violation(NoLeak, "%s adds up to %v (exported: %t), want %v", sum.metric, got, exported, sum.want))
		}
	}
	return found
}

// checkQueue names the objects that a replica has yet to write.
func (r *replica) checkQueue(ctx context.Context, scrape sandbox.Metrics) []Violation {
	depth, exported := scrape.Sum("pilot_status_queue_depth")
	if depth == 0 && exported {
		return nil
	}
	queue, err := sandbox.Get(ctx, "http://"+r.DebugAddr+"/api/queue")
	if err != nil {
		return []Violation{violation(NoCrash, "replica %s does not answer: %v", r.name, err)}
	}
	return []Violation{violation(NoLeak, "replica %s has a queue depth of %v (exported: %t): %s", r.name, depth, exported, strings.Join(strings.Fields(queue), " "))}
}

// use returns a metric of headroom, less the goroutine or descriptor of each kept connection, as a replica's share
// of those varies. More of them than there are subjects count as a leak.
func (w *world) use(metrics sandbox.Metrics, metric string) (used float64, exported bool) {
	used, exported = metrics.Sum(metric)
	kept, _ := metrics.Sum("pilot_status_kept_connections")
	return used - min(kept, float64(len(w.truth.subjects))), exported
}

// measure notes what the replicas use when nothing is wrong.
func (w *world) measure(ctx context.Context) error {
	w.usual = map[string]float64{}
	for _, r := range w.replicas {
		metrics, err := r.Metrics(ctx)
		if err != nil {
			return err
		}
		for metric := range headroom() {
			got, ok := w.use(metrics, metric)
			if !ok {
				return fmt.Errorf("replica %s does not export %s", r.name, metric)
			}
			w.usual[metric] = max(w.usual[metric], got)
		}
	}
	w.note("the replicas use at most %v", w.usual)
	return nil
}

// checkQuiet watches for a while what is probed and written.
func (w *world) checkQuiet(ctx context.Context) (found []Violation) {
	for _, r := range w.replicas {
		r.proxy.Reset()
	}
	start := time.Now()
	sleep(ctx, quietFor)
	hits := map[string]int{}
	for _, server := range w.targets {
		for _, hit := range server.History() {
			if hit.Time.After(start) {
				hits[hit.Path]++
			}
		}
	}
	seconds := int(time.Since(start) / time.Second)
	for _, s := range w.truth.subjects {
		now, most := w.truth.of(s), seconds+2
		if w.truth.failsOpen(s) {
			most += surveyHits
		}
		if got := hits[s.path(now.life)]; s.kind != route && !now.gone && (got == 0 || got > most) {
			found = append(found, violation(Quiet, "%s was probed %d times in %v, want once a second", s.name, got, quietFor))
		}
		delete(hits, s.path(now.life))
	}
	for path := range hits {
		found = append(found, violation(NoLeak, "%s is still probed, though its object was deleted", path))
	}
	for _, r := range w.replicas {
		writes := r.proxy.Requests(faultproxy.Write, faultproxy.Not(faultproxy.Resource("leases")), faultproxy.Not(faultproxy.Resource("events")))
		if len(writes) > 0 {
			found = append(found, violation(Quiet, "replica %s made %d writes, the first %v", r.name, len(writes), writes[0]))
		}
	}
	return found
}

// checkExit ends the processes. Agents go last, so that their farewell is stored nowhere.
func (w *world) checkExit(ctx context.Context) (found []Violation) {
	w.note("stopping")
	for _, r := range w.replicas {
		r.end(false)
		found = append(found, r.crashes...)
	}
	for s, agent := range w.agents {
		if !w.truth.of(s).gone {
			found = append(found, end("the agent of "+s.name, agent, true)...)
		}
	}
	return append(found, w.checkLeases(ctx, 0)...)
}
