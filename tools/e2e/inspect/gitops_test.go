package inspect

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	lua "github.com/yuin/gopher-lua"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
)

// argoHealth runs the shipped script as Argo CD does: with the object as obj, and no string library.
func argoHealth(t *testing.T, object *unstructured.Unstructured) string {
	t.Helper()
	var settings struct{ Data map[string]string }
	harness.Must(t, yaml.Unmarshal([]byte(readFile(t, "manifests/gitops/argocd-cm.yaml")), &settings))
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	lua.OpenBase(state)
	lua.OpenTable(state)
	state.SetGlobal("obj", toLua(state, object.Object))
	harness.Must(t, state.DoString(settings.Data["resource.customizations.health."+object.GroupVersionKind().Group+"_"+object.GetKind()]))
	return state.GetField(state.Get(-1), "status").String()
}

func toLua(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch value := value.(type) {
	case string:
		return lua.LString(value)
	case int64:
		return lua.LNumber(value)
	case float64:
		return lua.LNumber(value)
	case []any:
		for _, item := range value {
			table.Append(toLua(state, item))
		}
	case map[string]any:
		for key, item := range value {
			table.RawSetString(key, toLua(state, item))
		}
	default:
		return lua.LNil
	}
	return table
}

// fluxHealth evaluates the shipped expressions as Flux does: unchecked, in this order, with the object's
// top-level fields as variables. Flux goes on waiting after an Error.
func fluxHealth(t *testing.T, object *unstructured.Unstructured) string {
	t.Helper()
	var kustomization struct {
		Spec struct{ HealthCheckExprs []map[string]string }
	}
	harness.Must(t, yaml.Unmarshal([]byte(readFile(t, "manifests/gitops/flux-kustomization.yaml")), &kustomization))
	environment, err := cel.NewEnv(cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true))
	harness.Must(t, err)
	for _, rules := range kustomization.Spec.HealthCheckExprs {
		if rules["apiVersion"] != object.GetAPIVersion() || rules["kind"] != object.GetKind() {
			continue
		}
		for _, status := range []string{"Failed", "Current"} {
			parsed, issues := environment.Parse(rules[strings.ToLower(status)])
			harness.Must(t, issues.Err())
			program, err := environment.Program(parsed, cel.EvalOptions(cel.OptOptimize))
			harness.Must(t, err)
			value, _, err := program.Eval(object.Object)
			if err != nil {
				return "Error"
			}
			if holds, _ := value.Value().(bool); holds {
				return status
			}
		}
		return "InProgress"
	}
	return "NoRule"
}

// manifestOf returns an object at generation 2. Each condition is its type, status, reason and observed generation.
func manifestOf(kind, optIn, conditions string) string {
	lines := []string{kind, "metadata:", "  name: x", "  generation: 2"}
	if optIn != "" {
		lines = append(lines, "  annotations: {proxy.istio.io/health-checks-enabled: '"+optIn+"'}")
	}
	if conditions != "" {
		lines = append(lines, "status:", "  conditions:")
	}
	fields := []string{"  - type: %s", "    status: '%s'", "    reason: %s", "    observedGeneration: %s"}
	for condition := range strings.SplitSeq(conditions, ", ") {
		for i, value := range strings.Fields(condition) {
			lines = append(lines, fmt.Sprintf(fields[i], value))
		}
	}
	return strings.Join(lines, "\n")
}

func TestGitOpsRulesJudgeEachState(t *testing.T) {
	t.Parallel()
	const (
		entry        = "apiVersion: networking.istio.io/v1\nkind: WorkloadEntry\nspec: {}"
		group        = "apiVersion: networking.istio.io/v1\nkind: WorkloadGroup\nspec: {}"
		service      = "apiVersion: networking.istio.io/v1\nkind: ServiceEntry\nspec: {}"
		istioGateway = "apiVersion: networking.istio.io/v1\nkind: Gateway\nspec: {}"
		gateway      = "apiVersion: gateway.networking.k8s.io/v1\nkind: Gateway\nspec: {gatewayClassName: istio}"
		programmed   = "Accepted True Accepted 2, Programmed True Programmed 2"
	)
	for _, test := range []struct{ kind, optIn, conditions, want string }{
		{entry, "", "", "Healthy Current"},
		{entry, "false", "Healthy False Timeout 2", "Healthy Current"},
		{entry, "true", "", "Progressing Error"},
		{entry, "true", "Other True Other 2", "Progressing InProgress"},
		{entry, "True", "Healthy True ProbeSucceeded 2", "Healthy Current"},
		{entry, "true", `Healthy True ProbeSucceeded "2"`, "Healthy Current"},
		{entry, "true", "Healthy True", "Healthy Current"},
		{entry, "true", "Healthy False", "Degraded InProgress"},
		{entry, "true", "Healthy True ProbeSucceeded 1", "Progressing InProgress"},
		{entry, "1", "Healthy False Timeout 2", "Degraded InProgress"},
		{entry, "true", "Healthy False Starting 2", "Progressing InProgress"},
		{entry, "true", "Healthy False Drained 2", "Suspended Current"},
		{entry, "true", "Healthy True ProbeSucceeded 1, pilot-status/Held True InvalidProbe 2", "Degraded Failed"},
		{entry, "true", "Healthy True OtherNetwork 2, pilot-status/Held True OtherNetwork 2", "Healthy Current"},
		{entry, "true", "Healthy True ProbeSucceeded 1, pilot-status/Held True InvalidProbe 1", "Progressing InProgress"},
		{entry, "true", "Healthy True ProbeSucceeded 2, pilot-status/Held True MassFailure 2", "Degraded InProgress"},
		{entry, "true", "Healthy True ProbeSucceeded 2, pilot-status/Held True MinHealthy 2", "Degraded InProgress"},
		{group, "", "", "Healthy NoRule"},
		{group, "", "Healthy True Degraded 2", "Healthy NoRule"},
		{group, "", "Healthy False NoReadyReplicas 2", "Healthy NoRule"},
		{group, "observe", "Healthy False NoReadyReplicas 2, pilot-status/Held True InvalidProbe 2", "Healthy NoRule"},
		{group, "true", "Healthy False NoReadyReplicas 2", "Progressing NoRule"},
		{service, "", "", "Healthy NoRule"},
		{service, "true", "Healthy True Degraded 2", "Healthy NoRule"},
		{service, "true", "Healthy True Degraded 2, pilot-status/Held True Unproven 2", "Degraded NoRule"},
		{istioGateway, "", "", "Healthy Current"},
		{istioGateway, "true", "Healthy True Degraded 2", "Healthy Current"},
		{istioGateway, "true", "Healthy False NoReadyReplicas 2", "Progressing InProgress"},
		{gateway, "", programmed, "Healthy Current"},
		{gateway, "", "Accepted Unknown Pending, Programmed Unknown Pending", "Progressing InProgress"},
		{gateway, "", "Accepted False Invalid 2", "Degraded InProgress"},
		{gateway, "", "", "Progressing Error"},
		{gateway, "", "Accepted True Accepted 2, Programmed False AddressNotAssigned 2", "Progressing InProgress"},
		{gateway, "", "Accepted True Accepted 1, Programmed True Programmed 1", "Healthy InProgress"},
		{gateway, "", programmed + ", ResolvedRefs False RefNotPermitted 2", "Degraded Current"},
		{gateway + "\nstatus: {listeners: [{conditions: [{type: Programmed, status: Unknown}]}]}", "", "", "Progressing Error"},
		{gateway + "\nstatus: {listeners: [{conditions: [{type: Accepted, status: 'False'}]}]}", "", "", "Degraded Error"},
		{gateway, "true", programmed, "Progressing InProgress"},
		{gateway, "true", programmed + ", pilot-status/Healthy True ProbeSucceeded 2", "Healthy Current"},
		{gateway, "true", programmed + ", pilot-status/Healthy False NoReadyReplicas 2", "Progressing InProgress"},
		{gateway, "true", programmed + ", pilot-status/Held True AddressNotAllowed 2", "Degraded Failed"},
	} {
		manifest := manifestOf(test.kind, test.optIn, test.conditions)
		objects, err := sandbox.Decode(manifest)
		harness.Must(t, err)
		if got := argoHealth(t, objects[0]) + " " + fluxHealth(t, objects[0]); got != test.want {
			t.Errorf("Argo CD and Flux say %q, want %q, of:\n%s", got, test.want, manifest)
		}
	}
}

func TestGitOpsRulesFollowARealEntry(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	target := harness.HTTP(t)
	vm, server := env.ProbedEntry("vm", target), env.Serve()
	expect := func(want string) {
		t.Helper()
		awaitMatch(t, func() string {
			object := vm.Get()
			return argoHealth(t, object) + " " + fluxHealth(t, object)
		}, "^"+want+"$")
	}
	expect("Healthy Current")
	server.Pause()
	vm.Patch(`spec: {weight: 2}`)
	expect("Progressing InProgress")
	server.Resume()
	expect("Healthy Current")
	target.Down()
	expect("Degraded InProgress")
	vm.Annotate("pilot-status/probe", "{htpGet: {}}")
	expect("Degraded Failed")
	vm.Annotate("pilot-status/drain", "patching")
	expect("Suspended Current")
}
