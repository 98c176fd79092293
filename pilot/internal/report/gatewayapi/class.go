package gatewayapi

import (
	"fmt"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/sets"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/gateway-api/pkg/features"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// maxFeatures is the limit of the GatewayClass's schema.
const maxFeatures = 64

// DefaultFeatures returns the sorted features that Istio implements and whose status
// this package writes.
func DefaultFeatures() []string {
	supported := features.SetsToNamesSet(features.AllFeatures).Delete(
		// Istio does not claim these.
		features.SupportUDPRoute,
		features.SupportGatewayBackendClientCertificate,
		features.SupportGatewayHTTPSListenerDetectMisdirectedRequests,
	)
	var names []string
	for _, name := range sets.List(supported) {
		names = append(names, string(name))
	}
	return names
}

// tidyFeatures sorts names, as the Gateway API wants them, and drops repeats. A name need not
// be one that we know, as a newer Gateway API may have more.
func tidyFeatures(names []string) ([]string, error) {
	tidy := sets.New[string]()
	for _, name := range names {
		name = strings.TrimSpace(name)
		if strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			return nil, fmt.Errorf("%q is not the name of a Gateway API feature, such as HTTPRoute", name)
		}
		if name != "" {
			tidy.Insert(name)
		}
	}
	if len(tidy) > maxFeatures {
		return nil, fmt.Errorf("a GatewayClass holds at most %d features, not %d", maxFeatures, len(tidy))
	}
	return sets.List(tidy), nil
}

// evaluateClass gives an ingress class all of the features and a waypoint class those of
// the mesh. The other classes carry no routes to speak of.
func evaluateClass(class *gatewayv1.GatewayClass, supported []string) status.Merger {
	controller := string(class.Spec.ControllerName)
	var claimed []gatewayv1.SupportedFeature
	for _, name := range supported {
		if isIngress(controller) || controller == api.WaypointController && strings.HasPrefix(name, string(features.SupportMesh)) {
			claimed = append(claimed, gatewayv1.SupportedFeature{Name: gatewayv1.FeatureName(name)})
		}
	}
	return together{conditionsOf(stamp(class.Generation).unless(finding{}, accepted, "Istio serves this class")), values{"supportedFeatures": claimed}}
}
