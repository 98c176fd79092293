// Package manifest reads Kubernetes objects from files as people save them.
//
// Values are read as kubectl reads them, so what passes here means the same there. A
// document that does not parse is reported with its line, and hides no other.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	"sigs.k8s.io/yaml"

	"github.com/pilot-status/pilot-status/pkg/yamlfile"
)

// maxFileMiB is the size of the largest file that Read takes.
const maxFileMiB = 64

// Document is one object, or the place where one could not be read.
type Document struct {
	File string
	// Read leaves Fields nil if it sets Err.
	Fields map[string]any
	Err    error
	// Duplicate names a key that is given twice, if there is one.
	Duplicate error

	source *yamlfile.Document
	place  *place
}

// Read returns the objects in one file: YAML documents or JSON values, with lists
// flattened, in UTF-8 or, after a byte-order mark, UTF-16.
func Read(file string, r io.Reader) ([]*Document, error) {
	sources, err := yamlfile.Read(file, r, maxFileMiB)
	if err != nil {
		return nil, err
	}
	var documents []*Document
	for _, source := range sources {
		document := Document{File: file, source: source}
		value, err := decode(source)
		if err != nil {
			document.Err = err
			documents = append(documents, &document)
			continue
		}
		document.Duplicate = source.Duplicate
		documents = flatten(documents, document, value)
		if len(documents) > yamlfile.MaxObjects {
			return nil, fmt.Errorf("%s has more than %d objects: split it", file, yamlfile.MaxObjects)
		}
	}
	return documents, nil
}

func decode(source *yamlfile.Document) (value any, err error) {
	if source.Err != nil {
		return nil, source.Err
	}
	text := source.Text
	if !json.Valid(text) {
		text, err = yaml.YAMLToJSON(text)
		if err != nil {
			return nil, source.Locate(err)
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// flatten appends the objects in a value to documents.
func flatten(documents []*Document, document Document, value any) []*Document {
	switch value := value.(type) {
	case nil:
		return documents
	case []any:
		for i, item := range value {
			documents = flatten(documents, document.within(strconv.Itoa(i)), item)
			document.Duplicate = nil // Once is enough.
		}
		return documents
	case map[string]any:
		// kubectl too goes by the items, whatever the kind.
		if items, isList := value["items"].([]any); isList {
			return flatten(documents, document.within("items"), items)
		}
		document.Fields = value
	default:
		document.Err = ErrNotObject
	}
	return append(documents, &document)
}

// ErrNotObject is the Err of a document that parses, as a string or a number.
var ErrNotObject = errors.New("this is not a Kubernetes object")

func (d Document) within(step string) Document {
	d.place = &place{d.place, step}
	return d
}
