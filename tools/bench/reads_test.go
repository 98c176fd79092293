package bench

import (
	"strings"
	"testing"
	"time"

	networking "istio.io/api/networking/v1alpha3"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// BenchmarkReads times get and describe among 10,000 entries in services of ten, over the time that kubectl takes to list them.
func BenchmarkReads(b *testing.B) {
	const entries, members, rounds = 10_000, 10, 3
	env := ownCluster(b)
	client := env.Istio.NetworkingV1()
	inParallel(b, 0, entries, func(i int) error {
		_, err := client.WorkloadEntries(env.Namespace).Create(b.Context(), &istiov1.WorkloadEntry{
			ObjectMeta: metav1.ObjectMeta{Name: entryName(i), Annotations: map[string]string{"proxy.istio.io/health-checks-enabled": "true"}},
			Spec:       networking.WorkloadEntry{Address: "127.0.0.1", Labels: map[string]string{"app": serviceName(i / members)}},
		}, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		return patchBare(env, i, health.Healthy)
	})
	createServiceEntries(env, entries/members, nil)
	rest(env)

	commands := []struct {
		unit, args, says string
		limit            float64
	}{
		{"get-entry/list", "get vm-1", "Passing", 0.1},
		{"describe-entry/list", "describe vm-1", "ServiceEntry service-0", 0.3},
		{"describe-service/list", "describe service/service-1", "10 of its 10 members", 1.1},
	}
	ratios := map[string][]float64{}
	for range rounds {
		start := time.Now()
		env.Kubectl("get", "workloadentries")
		list := time.Since(start)
		for _, c := range commands {
			start = time.Now()
			result := env.CLI(strings.Fields(c.args)...)
			ratios[c.unit] = append(ratios[c.unit], time.Since(start).Seconds()/list.Seconds())
			if !strings.Contains(result.Stdout, c.says) {
				b.Fatalf("%s: %v", c.args, result)
			}
		}
	}
	for _, c := range commands {
		atMost(b, quantile(ratios[c.unit], 0.5), c.limit, c.unit)
	}
}
