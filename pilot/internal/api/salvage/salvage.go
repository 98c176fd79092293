// Package salvage makes the best of an object that the API server took and Istio's Go
// types do not, such as one with an enum value of a newer Istio.
package salvage

import (
	"encoding/json"
	"maps"
	"slices"
)

type (
	object = map[string]json.RawMessage
	// test reports whether a value decodes, were it the only one in its object.
	test func(json.RawMessage) bool
)

// Trim returns an object, or a list of them, without the values that do not decode. It
// names each, as in "shop/pay spec.resolution", and names none if it cannot help.
func Trim(data []byte, decodes func([]byte) bool) (trimmed []byte, lost []string) {
	var root object
	if json.Unmarshal(data, &root) != nil {
		return data, nil
	}
	var t trimmer
	trimmed = t.fields(root, "", func(part json.RawMessage) bool { return decodes(part) })
	return trimmed, t.lost
}

type trimmer struct{ lost []string }

// value returns what decodes of a value, or nil.
func (t *trimmer) value(raw json.RawMessage, path string, decodes test) json.RawMessage {
	var fields object
	var items []json.RawMessage
	switch {
	case decodes(raw):
		return raw
	case json.Unmarshal(raw, &fields) == nil && decodes(json.RawMessage("{}")):
		return t.fields(fields, path+".", decodes)
	case json.Unmarshal(raw, &items) == nil && decodes(json.RawMessage("[]")):
		return t.items(items, path, decodes)
	default:
		t.lost = append(t.lost, path)
		return nil
	}
}

func (t *trimmer) fields(fields object, prefix string, decodes test) json.RawMessage {
	var metadata struct{ Namespace, Name string }
	if json.Unmarshal(fields["metadata"], &metadata) == nil && metadata.Name != "" {
		prefix = metadata.Namespace + "/" + metadata.Name + " "
	}
	kept := object{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		alone := func(part json.RawMessage) bool { return decodes(encode(object{name: part})) }
		if value := t.value(fields[name], prefix+name, alone); value != nil {
			kept[name] = value
		}
	}
	return encode(kept)
}

func (t *trimmer) items(items []json.RawMessage, path string, decodes test) json.RawMessage {
	alone := func(part json.RawMessage) bool { return decodes(encode([]json.RawMessage{part})) }
	kept := []json.RawMessage{}
	for _, item := range items {
		if value := t.value(item, path+"[]", alone); value != nil {
			kept = append(kept, value)
		}
	}
	return encode(kept)
}

func encode[T object | []json.RawMessage](value T) json.RawMessage {
	data, _ := json.Marshal(value) // Its parts came out of valid JSON.
	return data
}
