package fleet

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/api/salvage"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

// Object is one thing that has health, as it was read.
type Object struct {
	explain.Subject
	// JSON is the object as it was read.
	JSON []byte

	// FluxRemovesProbe is set when kubectl has set the probe of an object that Flux manages.
	FluxRemovesProbe bool
	// OptInByCommand is set when the object's opt-in was last set by enable or disable.
	OptInByCommand bool

	// Gone is set by Follow when the object was deleted or has left the selection.
	Gone bool
	// Watched is set when the state comes from a watch. One from a list is the present one even if
	// its version is older than one seen before, as it is after a restore of etcd.
	Watched bool

	// Exactly one of these is set, as Key.Kind says.
	Entry        *istiov1.WorkloadEntry
	Group        *istiov1.WorkloadGroup
	ServiceEntry *istiov1.ServiceEntry
	Service      *corev1.Service
	IstioGateway *istiov1.Gateway
	Gateway      *gatewayv1.Gateway
}

// NewObject decodes an object of the given kind.
func NewObject(kind api.Kind, raw *unstructured.Unstructured) (*Object, error) {
	text, err := raw.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return decodeObject(kind, text)
}

func decodeObject(kind api.Kind, text []byte) (*Object, error) {
	o := &Object{JSON: text}
	var err error
	switch kind {
	case api.KindEntry:
		o.Entry, err = decode[istiov1.WorkloadEntry](text)
		o.Object = o.Entry
	case api.KindGroup:
		o.Group, err = decode[istiov1.WorkloadGroup](text)
		o.Object = o.Group
	case api.KindServiceEntry:
		o.ServiceEntry, err = decode[istiov1.ServiceEntry](text)
		o.Object = o.ServiceEntry
	case api.KindService:
		o.Service, err = decode[corev1.Service](text)
		o.Object = o.Service
	case api.KindIstioGateway:
		o.IstioGateway, err = decode[istiov1.Gateway](text)
		o.Object = o.IstioGateway
	case api.KindGateway:
		o.Gateway, err = decode[gatewayv1.Gateway](text)
		o.Object = o.Gateway
	case api.KindGatewayPod, api.KindListener, api.KindEndpoint:
		return nil, fmt.Errorf("%s is no kind of object", kind)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot decode %s %s: %w", kind.Info().ObjectKind, api.NameOf(manifestOf(kind, text)), err)
	}
	o.Key = api.KeyOf(kind, o.Object)
	o.Stored = api.StoredOn(o.Object)
	o.FluxRemovesProbe = o.GetLabels()["kustomize.toolkit.fluxcd.io/name"] != "" && o.setBy("kubectl", api.Probe)
	o.OptInByCommand = o.setBy(fieldManager, api.OptIn)
	o.SetManagedFields(nil)
	return o, nil
}

// setBy reports whether an annotation has a field manager whose name starts with the given one.
func (o *Object) setBy(manager, annotation string) bool {
	return slices.ContainsFunc(o.GetManagedFields(), func(owner metav1.ManagedFieldsEntry) bool {
		return strings.HasPrefix(owner.Manager, manager) && owner.FieldsV1 != nil && strings.Contains(owner.FieldsV1.String(), `"f:`+annotation+`"`)
	})
}

// With returns an entry as it would be after changes to its annotations. A nil value removes one.
func (o *Object) With(changes map[string]*string) *Object {
	changed := *o
	changed.Entry = o.Entry.DeepCopy()
	changed.Object = changed.Entry
	for name, value := range changes {
		delete(changed.Entry.Annotations, name)
		if value != nil {
			metav1.SetMetaDataAnnotation(&changed.Entry.ObjectMeta, name, *value)
		}
	}
	return &changed
}

// Model returns a service as the model of the mesh reads it, and nil for any other kind.
func (o *Object) Model() *mesh.Service {
	switch {
	case o.Group != nil:
		return mesh.FromGroup(o.Group)
	case o.ServiceEntry != nil:
		return mesh.FromServiceEntry(o.ServiceEntry)
	case o.Service != nil:
		return mesh.FromService(o.Service)
	default:
		return nil
	}
}

// Selector returns the labels that a routed service or one of Istio's gateways selects by.
func (o *Object) Selector() string {
	var selector labels.Set
	switch {
	case o.ServiceEntry != nil:
		selector = o.ServiceEntry.Spec.GetWorkloadSelector().GetLabels()
	case o.Service != nil:
		selector = o.Service.Spec.Selector
	case o.IstioGateway != nil:
		selector = o.IstioGateway.Spec.GetSelector()
	}
	return selector.String()
}

// Class returns the class of a Gateway API Gateway, and nothing for any other kind.
func (o *Object) Class() string {
	if o.Gateway == nil {
		return ""
	}
	return string(o.Gateway.Spec.GatewayClassName)
}

// Addresses returns the addresses of a Gateway API Gateway, and none for any other kind.
func (o *Object) Addresses() []string {
	if o.Gateway == nil {
		return nil
	}
	var addresses []string
	for _, address := range o.Gateway.Status.Addresses {
		addresses = append(addresses, address.Value)
	}
	return addresses
}

// decode leaves out the parts that do not decode, as the server does.
func decode[T any](text []byte) (*T, error) {
	typed := new(T)
	if json.Unmarshal(text, typed) == nil {
		return typed, nil
	}
	text, _ = salvage.Trim(text, func(part []byte) bool { return json.Unmarshal(part, new(T)) == nil })
	typed = new(T)
	return typed, json.Unmarshal(text, typed)
}

// String names the object in a sentence, as in "entry shop/pay-1".
func (o *Object) String() string {
	kind, _, _ := strings.Cut(explain.Ref(o.Key), "/")
	if o.IsEntry() {
		kind = "entry"
	}
	return kind + " " + o.Key.NamespacedName().String()
}

// Ref names the object as kubectl does.
func (o *Object) Ref() string {
	info := o.Key.Kind.Info()
	return strings.TrimSuffix(strings.ToLower(info.ObjectKind)+"."+info.Resource.Group, ".") + "/" + o.GetName()
}

// ByName orders objects by namespace, name and kind.
func ByName(a, b *Object) int { return a.Key.Compare(b.Key) }
