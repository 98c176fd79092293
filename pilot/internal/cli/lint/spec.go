package lint

import (
	"encoding/json"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// readSpec fills spec. Istio's own decoding drops unknown fields without a word, and
// names no field in its errors, so each field is examined first.
func (l *linter) readSpec(o *object, spec proto.Message) {
	at, before := path{"spec"}, l.report.Errors
	if o.Fields["spec"] == nil {
		l.note(Error, o, at, "the object has no spec")
		return
	}
	l.checkMessage(o, at, spec.ProtoReflect().Descriptor(), o.Fields["spec"])
	if err := decode(o.Fields["spec"], spec); err != nil && l.report.Errors == before {
		l.note(Error, o, at, "%v", err)
	}
}

// checkEndpoint examines what probes of an entry would be aimed at.
func (l *linter) checkEndpoint(o *object) {
	spec, at := &o.entry.Spec, path{"spec"}
	l.checkLabels(o, at.to("labels"), spec.GetLabels())
	address := spec.GetAddress()
	_, notIP := netip.ParseAddr(address)
	switch {
	case address == "" && spec.GetNetwork() == "":
		l.note(Error, o, at.to("address"), "an entry needs an address or a network")
	case notIP != nil && !strings.HasPrefix(address, "unix://") && strings.ContainsAny(address, ":/[ "):
		l.note(Error, o, at.to("address"), "an address has no port or scheme: it is an IP address or a DNS name alone")
	}
	if api.EntryLacksTLSMode(o.entry) {
		l.note(Warning, o, at.to("serviceAccount"), "%s", api.TLSModeWarning)
	}
	for _, name := range slices.Sorted(maps.Keys(spec.GetPorts())) {
		if port := spec.GetPorts()[name]; port == 0 || port > math.MaxUint16 {
			l.note(Error, o, at.to("ports").to(name), "a port is from 1 to %d", math.MaxUint16)
		}
	}
}

func decode(value any, into proto.Message) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return protojson.Unmarshal(text, into)
}

func (l *linter) checkMessage(o *object, at path, message protoreflect.MessageDescriptor, value any) {
	fields, ok := value.(map[string]any)
	if !ok {
		l.note(Error, o, at, "it has to be a map")
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field, value := message.Fields().ByJSONName(name), fields[name]
		items, isList := value.([]any)
		entries, isMap := value.(map[string]any)
		switch {
		case field == nil:
			l.note(Error, o, at.to(name), "unknown field; the known ones are %s", fieldNames(message))
		case value == nil:
		case field.IsList() && !isList:
			l.note(Error, o, at.to(name), "it has to be a list")
		case field.IsMap() && !isMap:
			l.note(Error, o, at.to(name), "it has to be a map")
		case field.IsList():
			for i, item := range items {
				l.checkValue(o, at.to(name).to(strconv.Itoa(i)), field, item)
			}
		case field.IsMap():
			for _, key := range slices.Sorted(maps.Keys(entries)) {
				l.checkValue(o, at.to(name).to(key), field.MapValue(), entries[key])
			}
		default:
			l.checkValue(o, at.to(name), field, value)
		}
	}
}

// checkValue is as strict as the CRD, which unlike protobuf's JSON takes no quoted number.
func (l *linter) checkValue(o *object, at path, field protoreflect.FieldDescriptor, value any) {
	word, isString := value.(string)
	number, _ := value.(json.Number)
	switch field.Kind() {
	case protoreflect.MessageKind:
		if field.Message().FullName().Parent() != "google.protobuf" {
			l.checkMessage(o, at, field.Message(), value)
		} else if decode(value, dynamicpb.NewMessage(field.Message())) != nil {
			l.note(Error, o, at, "it is not a valid %s", field.Message().Name())
		}
	case protoreflect.StringKind:
		if !isString && value != nil {
			l.note(Error, o, at, "it has to be a string: put it in quotes")
		}
	case protoreflect.EnumKind:
		if field.Enum().Values().ByName(protoreflect.Name(word)) == nil {
			l.note(Error, o, at, "it has to be one of %s", enumNames(field.Enum()))
		}
	case protoreflect.Uint32Kind, protoreflect.Int32Kind:
		if n, err := number.Float64(); err != nil || n < 0 || n > math.MaxUint32 || n != math.Trunc(n) {
			l.note(Error, o, at, "it has to be a whole number from 0 up, without quotes")
		}
	}
}

func fieldNames(message protoreflect.MessageDescriptor) string {
	names := make([]string, message.Fields().Len())
	for i := range names {
		names[i] = message.Fields().Get(i).JSONName()
	}
	return strings.Join(names, ", ")
}

func enumNames(enum protoreflect.EnumDescriptor) string {
	names := make([]string, enum.Values().Len())
	for i := range names {
		names[i] = string(enum.Values().Get(i).Name())
	}
	return strings.Join(names, ", ")
}
