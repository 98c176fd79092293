package install_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
	"github.com/pilot-status/pilot-status/tools/sandbox/target"
)

const (
	optIn    = "proxy.istio.io/health-checks-enabled"
	probe    = "pilot-status/probe"
	drain    = "pilot-status/drain"
	routable = "pilot-status/routable"
	// quickProbe takes a port.
	quickProbe = `{periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 1, damping: false, httpGet: {port: %d}}`
)

// shop is a namespace with the README's service, whose members are pay-0, pay-1 and so on.
type shop struct {
	*harness.Env
	release *release
	// istiod is nil without ISTIO_BIN.
	istiod *harness.Istiod
	apps   []*harness.Target
	// manifest is the file of the ServiceEntry.
	manifest string
}

// open gives a new namespace the README's ServiceEntry and so many members, and waits until they are enforced.
func (s shop) open(t *testing.T, members int, edits ...string) *shop {
	t.Helper()
	s.stock(t, members)
	s.optIn(t, edits...)
	for i := range members {
		s.waitMetadata(i, optIn, "True")
	}
	return &s
}

// stock moves the shop to a new namespace with so many members.
func (s *shop) stock(t *testing.T, members int) {
	t.Helper()
	s.Env = s.For(t).Sibling()
	for range members {
		s.addMember(s.newApp())
	}
}

// optIn applies the README's ServiceEntry, with each pair of edits replaced.
func (s *shop) optIn(t *testing.T, edits ...string) {
	t.Helper()
	example := regexp.MustCompile("(?s)```yaml\n(apiVersion: [^\n]*\nkind: ServiceEntry\n.*?)```").FindStringSubmatch(readFile(t, "README.md"))
	if example == nil {
		t.Fatal("the README has no ServiceEntry")
	}
	port := strconv.Itoa(s.apps[0].Port)
	text := strings.NewReplacer(edits...).Replace(example[1])
	s.manifest = harness.WriteFile(t, "pay.yaml", strings.ReplaceAll(text, "8080", port))
	s.Kubectl("apply", "-f", s.manifest)
}

// quickly returns the edits of the README's example that have it probed every second.
func quickly() []string {
	return []string{"  annotations:\n", "  annotations:\n    " + probe + ": '" + fmt.Sprintf(quickProbe, 8080) + "'\n"}
}

func (s *shop) newApp() *harness.Target {
	if len(s.apps) == 0 {
		return harness.HTTP(s.T)
	}
	return harness.NewTarget(s.T, target.Options{Addr: fmt.Sprintf("127.0.0.%d:%d", len(s.apps)+1, s.apps[0].Port)})
}

func (s *shop) addMember(app *harness.Target) {
	s.Apply(`{apiVersion: networking.istio.io/v1, kind: WorkloadEntry, metadata: {name: pay-%d}, spec: {address: %s, labels: {app: pay, %s: "true"}}}`,
		len(s.apps), app.Host, routable)
	s.apps = append(s.apps, app)
}

func (s *shop) member(i int) harness.Object { return s.Entry(fmt.Sprint("pay-", i)) }

func (s *shop) run(args ...string) string {
	s.T.Helper()
	result := s.CLI(args...)
	if result.Code != 0 {
		s.T.Fatalf("pilot-status %v: %v", args, result)
	}
	return result.Stdout
}

// waitMetadata waits for the value of a member's annotation or label. An empty value means none.
func (s *shop) waitMetadata(i int, key, want string) {
	s.T.Helper()
	s.member(i).WaitUntil(func(object *unstructured.Unstructured) error {
		if got := object.GetAnnotations()[key] + object.GetLabels()[key]; got != want {
			return fmt.Errorf("%s is %q, want %q", key, got, want)
		}
		return nil
	})
}

// stored returns nil if exactly these members get traffic by what is stored, from sidecars and, if they have its label, from ztunnel.
func (s *shop) stored(want ...int) error {
	entries, err := s.Dynamic.Resource(entryResource()).Namespace(s.Namespace).List(s.T.Context(), metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, entry := range entries.Items {
		number, isMember := strings.CutPrefix(entry.GetName(), "pay-")
		i, _ := strconv.Atoi(number)
		enforced, _ := strconv.ParseBool(entry.GetAnnotations()[optIn])
		isTrue := func(c harness.Condition) bool { return c.Type == harness.Healthy && c.Status == "True" }
		sidecars := !enforced || slices.ContainsFunc(harness.ConditionsOf(&entry), isTrue)
		ztunnel := entry.GetLabels()[routable] != "false"
		_, labelled, _ := unstructured.NestedString(entry.Object, "spec", "labels", routable)
		if in := slices.Contains(want, i); isMember && (sidecars != in || labelled && ztunnel != in) {
			return fmt.Errorf("want the members %v in rotation, but %s has %v, %v and %v", want, entry.GetName(), entry.GetAnnotations(), entry.GetLabels(), harness.ConditionsOf(&entry))
		}
	}
	return nil
}

// waitRotation waits until exactly these members get traffic, and istiod agrees.
func (s *shop) waitRotation(want ...int) {
	s.T.Helper()
	var addresses []string
	for _, i := range want {
		addresses = append(addresses, s.apps[i].Addr)
	}
	harness.Eventually(s.T, func() error {
		if err := s.stored(want...); err != nil || s.istiod == nil {
			return err
		}
		if got := s.istiod.Endpoints("pay.example.com", s.Namespace); !slices.Equal(got, addresses) {
			return fmt.Errorf("istiod has the endpoints %v, want %v", got, addresses)
		}
		return nil
	})
}

// The steps share one cluster and one release, since the default chart watches every namespace.
func TestTheReadmeFromInstallToUninstallOnTheDefaultChart(t *testing.T) {
	t.Parallel()
	env := harness.Private(t, sandbox.Options{Backend: sandbox.Full})
	mesh := shop{Env: env, release: newRelease(env.In(harness.IstioNamespace), "pilot-status")}
	if harness.HasIstio() {
		mesh.istiod = env.Istiod(harness.IstiodOptions{})
	}
	mesh.release.mustHelm("install", tutorialInstall(t)...)
	mesh.release.start(t)

	t.Run("while it runs", func(t *testing.T) {
		for name, step := range map[string]func(*testing.T, shop){
			"the README's example":    aKilledMemberLosesItsTraffic,
			"the tutorial":            theTutorialWorksAsWritten,
			"a fight over a label":    aContestedLabelIsRepairedWithBackoff,
			"re-creating objects":     recreatingChangesNothingAndANewDeadMemberGoesOut,
			"typos":                   aTypoLetsNothingBackIn,
			"typos that would delete": aTypoDeletesNothing,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				step(t, mesh)
			})
		}
	})
	disableWorksWithNoReplicaAndEnableUndoesIt(t, mesh)
	uninstallLeavesOnlyDrainsOutAndAReinstallResumes(t, mesh)
}

func aKilledMemberLosesItsTraffic(t *testing.T, mesh shop) {
	s := mesh.open(t, 3)
	s.waitRotation(0, 1, 2)
	s.apps[2].Down()
	s.waitRotation(0, 1)
	for command, want := range map[string]string{"get services": `(?m)^pay .* enforced `, "get -A": "ConnectionRefused", "describe pay-2": "ConnectionRefused"} {
		if got := s.run(strings.Fields(command)...); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s prints no %q:\n%s", command, want, got)
		}
	}
}

func disableWorksWithNoReplicaAndEnableUndoesIt(t *testing.T, mesh shop) {
	byService, byEntry := mesh.open(t, 2, quickly()...), mesh.open(t, 2, quickly()...)
	for _, s := range []*shop{byService, byEntry} {
		s.apps[1].Down()
		s.waitRotation(0)
	}
	mesh.release.stop()
	byEntry.member(1).Patch(`metadata: {labels: {istio.io/draining: pilot-status}}`)
	byService.run("disable", "services", "--all")
	byEntry.run("disable", "--all")
	byEntry.waitMetadata(1, "istio.io/draining", "")
	for _, s := range []*shop{byService, byEntry} {
		s.waitRotation(0, 1)
		s.apps[1].Up()
	}

	mesh.release.start(t)
	for _, s := range []*shop{byService, byEntry} {
		s.run("enable", "service/pay")
		s.apps[1].Down()
		s.waitRotation(0)
	}
	byEntry.member(0).Annotate(optIn, "observe")
	if result := byEntry.CLI("enable", "service/pay"); result.Code != 1 || !strings.Contains(result.Stderr, "pay-0 stays observe-only") {
		t.Errorf("with a member that its owner keeps observe-only: %v", result)
	}
}

func uninstallLeavesOnlyDrainsOutAndAReinstallResumes(t *testing.T, mesh shop) {
	const passing, dead, drained, deadWithOwnOptIn = 0, 1, 2, 3
	s, r := mesh.open(t, 4, quickly()...), mesh.release
	s.member(deadWithOwnOptIn).Annotate(optIn, "true")
	s.member(drained).Annotate(drain, "disk")
	s.apps[dead].Down()
	s.apps[deadWithOwnOptIn].Down()
	s.waitRotation(passing)
	s.Apply(`{apiVersion: networking.istio.io/v1, kind: WorkloadEntry, metadata: {name: theirs, annotations: {%s: "true", %s: none}}, spec: {address: 127.0.0.1}}`, optIn, probe)
	s.Entry("theirs").SetCondition(harness.Condition{Type: harness.Healthy, Status: "False", Reason: "Theirs"})

	s.Apply(`{apiVersion: networking.istio.io/v1, kind: ServiceEntry, metadata: {name: partner},
  spec: {hosts: [localhost], resolution: DNS, ports: [{number: %d, name: http, protocol: HTTP}]}}`, s.apps[0].Port)
	s.Kubectl("apply", "-f", harness.WriteFile(t, "1.yaml", s.run("convert", "partner", "--step", "1")))
	s.run("wait", "groups", "--all")
	s.Kubectl("replace", "-f", harness.WriteFile(t, "2.yaml", s.run("convert", "partner", "--step", "2")))
	if result := r.helm("uninstall"); result.Code == 0 || !strings.Contains(r.jobs["pilot-status-check"].Stderr, "convert --revert") {
		t.Fatalf("with a converted DNS host, helm gave %v, and its Jobs %v", result, r.jobs)
	}
	if early := s.CLI("cleanup", "--timeout=0"); early.Code != 1 || !strings.Contains(early.Stderr, "still running") {
		t.Errorf("cleanup beside running replicas: %v", early)
	}
	harness.Must(t, s.stored(passing))
	s.Kubectl("replace", "-f", harness.WriteFile(t, "partner.yaml", s.run("convert", "partner", "--revert")))

	r.mustHelm("uninstall")
	s.waitRotation(passing, dead, deadWithOwnOptIn)
	harness.Must(t, s.Entry("theirs").Is(harness.Healthy, "False", "Theirs"))
	s.ServiceEntry("pay").WaitAbsent(harness.Healthy)
	s.waitMetadata(deadWithOwnOptIn, optIn, "true")
	if left := r.Kubectl("get", "jobs,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings", "--selector=app.kubernetes.io/instance=pilot-status", "--output=name"); left != "" {
		t.Errorf("the uninstall left %s", left)
	}

	r.mustHelm("install", harness.Chart(t))
	r.start(t)
	s.waitRotation(passing)
}
