package entries

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
)

const roleCondition = "pilot-status/Role"

func waitHeld(t *testing.T, entry harness.Object, text string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if held, _ := entry.Condition(harness.Held); held.Reason != "InvalidProbe" || !strings.Contains(held.Message, text) {
			return fmt.Errorf("%s is held with %v, want %q", entry, held, text)
		}
		return nil
	})
}

func TestTwentySwitchoversNeverStoreTwoPrimaries(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	env.ProbeSecret(harness.PairPassword)
	for range 2 {
		env.Serve("--secret-namespaces", env.Namespace)
	}
	// Parallel subtests would wait for a free slot while the replicas run.
	var pairs sync.WaitGroup
	defer pairs.Wait()
	for name, start := range map[string]func(testing.TB) *harness.Pair{"PostgreSQL": harness.PostgresPair, "Redis": harness.RedisPair} {
		pairs.Go(func() {
			t.Run(name, func(t *testing.T) {
				pair := start(t)
				roles := env.For(t).PairEntries(pair, "periodSeconds: 1, timeoutSeconds: 10")
				for range 20 {
					roles.Wait()
					pair.WaitInStep()
					pair.Switch()
				}
				roles.Wait()
				env.For(t).Entry(fmt.Sprint(pair.Protocol, pair.Primary)).WaitHealthy()
			})
		})
	}
}

func TestProbesUseOnlyLabelledSecretsOfListedNamespacesAndShowNoValue(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	unlisted, pair := env.Sibling(), harness.RedisPair(t)
	const fields = "periodSeconds: 1, timeoutSeconds: 10"
	for _, e := range []*harness.Env{env, unlisted} {
		e.PairEntries(pair, fields)
	}
	unlisted.ProbeSecret(harness.PairPassword)
	env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: %s}}`, harness.PairPassword)
	server := env.Serve("--namespaces", env.Namespace+","+unlisted.Namespace, "--secret-namespaces", env.Namespace, "--log-level=debug", "--manage-entries=false")
	entry := env.Entry("redis0")
	waitHeld(t, unlisted.Entry("redis0"), "--secret-namespaces does not list")
	waitHeld(t, entry, "lacks the label pilot-status/probe-secret=true")

	env.ProbeSecret(harness.PairPassword + "\n")
	entry.WaitHealthy()
	if said := entry.WaitFor(roleCondition, "False", "RoleNotManaged"); !strings.Contains(said.Message, "--manage-entries") {
		t.Errorf("the condition does not name the flag: %v", said)
	}
	env.ProbeSecret("old-" + harness.PairPassword)
	waitHeld(t, entry, "refused the login")
	harness.Must(t, entry.Is(harness.Healthy, "True", ""))
	env.ProbeSecret(harness.PairPassword)
	entry.WaitAbsent(harness.Held)

	events, err := env.Kube.CoreV1().Events(env.Namespace).List(t.Context(), metav1.ListOptions{})
	harness.Must(t, err)
	shown := fmt.Sprint(server.Logs(), server.Metrics(), events, entry.Get(), server.Debug("/api/targets"), env.CLI("describe", "redis0"))
	for _, value := range []string{harness.PairPassword, base64.StdEncoding.EncodeToString([]byte(harness.PairPassword))} {
		if strings.Contains(shown, value) {
			t.Errorf("the password shows in %s", shown)
		}
	}
	env.ServiceEntry("redis").Annotate(probe, "redis://:db")
	entry.WaitAbsent(roleCondition)
}

func TestStockIstiodSendsOnlyThePrimary(t *testing.T) {
	t.Parallel()
	harness.NeedIstio(t, "pilot-discovery")
	env := harness.Private(t, sandbox.Options{Backend: sandbox.Full, NoGatewayAPI: true})
	istiod, pair := env.Istiod(harness.IstiodOptions{}), harness.RedisPair(t)
	env.ProbeSecret(harness.PairPassword)
	env.PairEntries(pair, "periodSeconds: 1, timeoutSeconds: 10, keepConnection: true")
	env.Serve("--secret-namespaces", env.Namespace)
	for range 3 {
		harness.Eventually(t, func() error {
			want := "127.0.0.1:" + pair.Ports[pair.Primary]
			if got := istiod.Endpoints("redis.example.test", env.Namespace); !slices.Equal(got, []string{want}) {
				return fmt.Errorf("istiod has %v, want %s", got, want)
			}
			return nil
		})
		pair.WaitInStep()
		pair.Switch()
	}
}
