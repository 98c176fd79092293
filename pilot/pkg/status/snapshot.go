package status

import (
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// snapshot is an object as it was at one resourceVersion.
type snapshot struct {
	metav1.Object
	status func() ([]byte, error)
	// verbatim is set when status comes straight from the API server. A cache holds
	// decoded objects, which may have lost fields or changed their spelling.
	verbatim bool
}

func decodeSnapshot(body io.Reader) (*snapshot, error) {
	var object struct {
		Metadata struct {
			metav1.ObjectMeta
			// Shadows the embedded field, which is large and of no use here.
			ManagedFields []struct{} `json:"managedFields"`
		} `json:"metadata"`
		Status jsontext.Value `json:"status"`
	}
	if err := json.UnmarshalRead(body, &object); err != nil {
		return nil, fmt.Errorf("decode the API server's reply: %w", err)
	}
	return &snapshot{Object: &object.Metadata.ObjectMeta, status: func() ([]byte, error) { return object.Status, nil }, verbatim: true}, nil
}

func (s *snapshot) fields() (Fields, error) {
	encoded, err := s.status()
	if err != nil {
		return nil, fmt.Errorf("encode the stored status: %w", err)
	}
	var fields Fields
	if len(encoded) > 0 {
		if err := json.Unmarshal(encoded, &fields); err != nil {
			return nil, fmt.Errorf("decode the stored status: %w", err)
		}
	}
	if fields == nil {
		fields = Fields{}
	}
	return fields, nil
}

// version returns the resourceVersion, or nothing for an object that is not there.
func (s *snapshot) version() string {
	if s == nil {
		return ""
	}
	return s.GetResourceVersion()
}
