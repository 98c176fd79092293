package kube

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// ProbeSecrets holds the Secrets that probes may use. The API server sends only those
// that carry the label, so no other Secret's value enters this process.
type ProbeSecrets struct {
	namespaces []string
	cache      *Cache[*probeSecret]
}

type probeSecret struct {
	metav1.ObjectMeta
	data map[string][]byte
}

// ProbeSecrets watches the labelled Secrets of the given namespaces, and none if there are none.
func (c *Cluster) ProbeSecrets(namespaces []string) *ProbeSecrets {
	if len(namespaces) == 0 {
		return &ProbeSecrets{}
	}
	return &ProbeSecrets{namespaces: slices.Clone(namespaces), cache: Watch(c, Source[*corev1.Secret, *probeSecret]{
		Resource:      corev1.SchemeGroupVersion.WithResource("secrets"),
		Namespaces:    namespaces,
		LabelSelector: api.ProbeSecretLabel + "=true",
		Trim: func(secret *corev1.Secret) *probeSecret {
			return &probeSecret{ObjectMeta: Identity(secret), data: secret.Data}
		},
	})}
}

// Value returns one value of a Secret. An error says what to do, and is the same for a
// Secret that is missing as for one that is not labelled.
func (s *ProbeSecrets) Value(namespace, name, key string) ([]byte, error) {
	if !slices.Contains(s.namespaces, namespace) {
		return nil, fmt.Errorf("--secret-namespaces does not list %s", namespace)
	}
	secret, found := s.cache.Get(types.NamespacedName{Namespace: namespace, Name: name})
	switch {
	case !found && s.cache.followers[namespace].state() != Live:
		return nil, errors.New("pilot-status may not list this namespace's Secrets: set the chart's secretNamespaces")
	case !found:
		return nil, fmt.Errorf("it does not exist, or lacks the label %s=true", api.ProbeSecretLabel)
	}
	value, found := secret.data[key]
	if !found {
		return nil, errors.New("it has no such key")
	}
	return value, nil
}
