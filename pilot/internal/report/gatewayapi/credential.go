package gatewayapi

import (
	"crypto/tls"
	"crypto/x509"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/kube"
)

// credential is what is kept of a Secret or a ConfigMap: what is wrong with it for each
// use, or "" if nothing is. The texts are constants, so none of the data outlives the trim.
type credential struct {
	metav1.ObjectMeta
	keyPairFault, authorityFault string
}

func trimSecret(secret *corev1.Secret) *credential {
	return &credential{
		ObjectMeta:     kube.Identity(secret),
		keyPairFault:   checkKeyPair(secret.Data),
		authorityFault: checkAuthority(secret.Data),
	}
}

// checkKeyPair tries the keys in the order in which istiod does.
func checkKeyPair(data map[string][]byte) string {
	for _, keys := range [][2]string{{"cert", "key"}, {corev1.TLSCertKey, corev1.TLSPrivateKeyKey}} {
		certificate, key := data[keys[0]], data[keys[1]]
		if len(certificate) == 0 || len(key) == 0 {
			continue
		}
		if _, err := tls.X509KeyPair(certificate, key); err != nil {
			return "does not hold a PEM certificate with its private key"
		}
		return ""
	}
	return "lacks tls.crt or tls.key"
}

func checkAuthority[Value string | []byte](data map[string]Value) string {
	for _, key := range []string{"cacert", "ca.crt"} {
		if len(data[key]) == 0 {
			continue
		}
		if !x509.NewCertPool().AppendCertsFromPEM([]byte(data[key])) {
			return "does not hold a PEM CA certificate"
		}
		return ""
	}
	return "lacks ca.crt"
}

func watchSecrets(c *kube.Cluster) *kube.Cache[*credential] {
	// These types are never certificates, and are the largest and the most sensitive.
	const wanted = "type!=helm.sh/release.v1,type!=" + string(corev1.SecretTypeServiceAccountToken)
	return kube.Watch(c, kube.Source[*corev1.Secret, *credential]{
		Resource:      corev1.SchemeGroupVersion.WithResource("secrets"),
		FieldSelector: wanted,
		Trim:          trimSecret,
	})
}

func watchConfigMaps(c *kube.Cluster) *kube.Cache[*credential] {
	return kube.Watch(c, kube.Source[*corev1.ConfigMap, *credential]{
		Resource: corev1.SchemeGroupVersion.WithResource("configmaps"),
		Trim: func(configMap *corev1.ConfigMap) *credential {
			return &credential{ObjectMeta: kube.Identity(configMap), authorityFault: checkAuthority(configMap.Data)}
		},
	})
}
