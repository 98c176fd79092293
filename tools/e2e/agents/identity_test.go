package agents

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
)

func TestAnAgentRegistersFailsRecoversAndIsCleanedUp(t *testing.T) {
	t.Parallel()
	e := harness.Full(t)
	s := serveTLS(e, shortGrace)
	// Without an agent that stays, losing both of the others at once would be held.
	witness := newEntry(e, "witness", "agent")
	s.agent(t, byCertificate(s.ca, e.Namespace, "pay"), "--namespace", e.Namespace, "--entry", witness.Name, newWorkload(t).flag())
	witness.WaitHealthy()
	for name, identity := range map[string][]string{
		"token":       byToken(t, e.Token("pay", "istio-ca")),
		"certificate": byCertificate(s.ca, e.Namespace, "pay"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e, w := e.For(t), newWorkload(t)
			manifest := harness.WriteFile(t, "group.yaml", newGroup(e, name, w.probe()))
			agent := s.agent(t, identity, "--group-file", manifest, "--address=127.0.0.7", "--network=east", "--locality=eu/west", "--label=tier=gold")

			entry := e.Entry(name + "-127.0.0.7-east")
			entry.WaitFor(harness.Healthy, "True", reported)
			object := entry.Get()
			want := map[string]any{
				"address": "127.0.0.7", "network": "east", "locality": "eu/west", "serviceAccount": "pay",
				"labels": map[string]any{"app": name, "tier": "gold"}, "ports": map[string]any{"http": int64(8080)},
			}
			if diff := cmp.Diff(want, object.Object["spec"]); diff != "" {
				t.Error(diff)
			}
			if owner := metav1.GetControllerOf(object); owner == nil || owner.UID != e.Group(name).Get().GetUID() || object.GetAnnotations()[optIn] != "true" {
				t.Errorf("the entry is not its group's, or not enforced: %v", object.Object["metadata"])
			}

			w.down()
			if c := entry.WaitUnhealthy(reported); !strings.Contains(c.Message, "exit code 1") {
				t.Errorf("got %v", c)
			}
			w.up()
			entry.WaitHealthy()
			agent.Kill()
			waitGone(t, entry)
		})
	}
}

func TestACallerSpeaksOnlyForItsOwnEntries(t *testing.T) {
	t.Parallel()
	signer := harness.NewCA(t).Issue("tokens")
	e := harness.Private(t, sandbox.Options{Backend: sandbox.Full, NoGatewayAPI: true, APIServerArgs: []string{
		"--service-account-key-file=" + signer.KeyFile, "--service-account-signing-key-file=" + signer.KeyFile,
	}})
	other, w := e.Sibling(), newWorkload(t)
	entry := newEntry(e, "pay", "agent")
	newGroup(e, "pay", anyProbe)
	s := serveTLS(e, longGrace, "--namespaces="+e.Namespace+","+other.Namespace)
	forEntry := []string{"--namespace", e.Namespace, "--entry=pay", w.flag()}
	forGroup := []string{"--namespace", e.Namespace, "--group=pay", "--address=127.0.0.7", w.flag()}
	wrongNamespace, wrongAccount := "may not report for namespace "+e.Namespace, `is for service account \"pay\", not \"cart\"`
	tooOld := expired(t, signer, e.Token("pay", "istio-ca"))

	refused := map[*harness.Process]string{
		s.agent(t, byToken(t, other.Token("pay", "istio-ca")), forEntry...):          wrongNamespace,
		s.agent(t, byCertificate(s.ca, other.Namespace, "pay"), forEntry...):         wrongNamespace,
		s.agent(t, byToken(t, e.Token("cart", "istio-ca")), forEntry...):             wrongAccount,
		s.agent(t, byCertificate(s.ca, e.Namespace, "cart"), forGroup...):            wrongAccount,
		s.agent(t, byToken(t, e.Token("pay")), forEntry...):                          "audiences",
		s.agent(t, byToken(t, tooOld), forEntry...):                                  "the token is refused: it expired at",
		s.agent(t, byCertificate(harness.NewCA(t), e.Namespace, "pay"), forEntry...): "unknown authority",
		plainAgent(e, s.GRPCAddr, "--entry=pay", w.flag()):                           "--insecure-agents",
	}
	for agent, cause := range refused {
		agent.WaitLog(cause)
		agent.Stop()
	}
	wantNoIdentity(t, s)
	if writes := s.Proxy.Requests(entryWrite); len(writes) > 0 || entry.Is(harness.Healthy, "True", "") == nil {
		t.Errorf("refused agents left %v and %v", writes, entry.Conditions())
	}

	// A stream does not outlast the right to it.
	agent := s.agent(t, byCertificate(s.ca, e.Namespace, "pay"), forEntry...)
	entry.WaitHealthy()
	entry.Patch(`spec: {serviceAccount: cart}`)
	agent.WaitLog(`is for service account \"cart\", not \"pay\"`)
}

func TestAnAccountTakesOverOnlyAnEntryThatNamesItOrAsksForAnAgent(t *testing.T) {
	t.Parallel()
	e := harness.Full(t)
	app := harness.HTTP(t)
	s := serveTLS(e)
	failing := newWorkload(t)
	failing.down()
	consents := map[string]string{
		"named":   `spec: {serviceAccount: cart}`,
		"asking":  `metadata: {annotations: {pilot-status/probe: agent}}`,
		"grouped": `metadata: {annotations: {pilot-status/probe: null, pilot-status/group: hosts}}`,
	}
	e.Apply(`{apiVersion: networking.istio.io/v1, kind: WorkloadGroup, metadata: {name: hosts, annotations: {pilot-status/probe: agent}}, spec: {template: {}}}`)
	for name := range consents {
		e.ProbedEntry(name, app).WaitHealthy()
		s.agent(t, byCertificate(s.ca, e.Namespace, "cart"), "-n", e.Namespace, "--entry", name, failing.flag()).WaitLog("is probed centrally")
	}
	// To register under the name of an entry that exists is no way round.
	e.ProbedEntry("hosts-127.0.0.7", app).WaitHealthy()
	s.agent(t, byCertificate(s.ca, e.Namespace, "cart"), "-n", e.Namespace, "--group=hosts", "--address=127.0.0.7", failing.flag()).WaitLog("is probed centrally")
	if writes := s.Proxy.Requests(entryWrite); len(writes) > 0 {
		t.Errorf("refused agents left %v", writes)
	}
	for name, consent := range consents {
		harness.Must(t, e.Entry(name).Is(harness.Healthy, "True", "ProbeSucceeded"))
		e.Entry(name).Patch(consent)
	}
	for name := range consents {
		e.Entry(name).WaitUnhealthy(reported)
	}
}

func TestRotatedTokensAndCertificatesNeedNoRestart(t *testing.T) {
	t.Parallel()
	e := harness.Full(t)
	entry, w := newEntry(e, "pay", "agent"), newWorkload(t)
	s := serveTLS(e, longGrace)
	replace := func(file, by string) {
		content, err := os.ReadFile(by)
		harness.Must(t, err)
		harness.Must(t, os.WriteFile(file, content, 0o600))
	}
	next, token := harness.NewCA(t), harness.WriteFile(t, "token", "stale")
	agent := harness.Agent(t, "--server", s.SecureGRPCAddr, "--ca-file", next.File, "--token-file", token, "-n", e.Namespace, "--entry=pay", w.flag())
	agent.WaitLog("unknown authority")

	cert := next.Issue("127.0.0.1")
	replace(s.cert.CertFile, cert.CertFile)
	replace(s.cert.KeyFile, cert.KeyFile)
	agent.WaitLog("the token is refused")

	replace(token, harness.WriteFile(t, "token", e.Token("pay", "istio-ca")))
	entry.WaitHealthy()
	w.down()
	entry.WaitUnhealthy(reported)
	if reviews := s.Metric("pilot_status_token_reviews_total", "result=accepted"); reviews != 1 {
		t.Errorf("the token passed %v reviews, want 1", reviews)
	}
}
