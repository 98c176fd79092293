package gatewayapi

import (
	"cmp"
	"slices"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

const (
	// terminateMode is Istio's TLS option. Two of its values use the proxy's own certificate.
	terminateMode = "gateway.istio.io/tls-terminate-mode"
	// maxCertificates is how many certificates Istio serves on a listener.
	maxCertificates = 2
)

func terminates(listener *gatewayv1.Listener) bool {
	return listener.TLS != nil && ptr.Deref(listener.TLS.Mode, gatewayv1.TLSModeTerminate) == gatewayv1.TLSModeTerminate
}

func usesMeshCertificate(listener *gatewayv1.Listener) bool {
	mode := listener.TLS.Options[terminateMode]
	return mode == "ISTIO_MUTUAL" || mode == "ISTIO_SIMPLE"
}

// checkCertificates returns the first fault among a listener's certificates, and whether
// the listener can serve all the same.
func (v *view) checkCertificates(owner ref, listener *gatewayv1.Listener) (fault finding, usable bool) {
	const invalid = gatewayv1.ListenerReasonInvalidCertificateRef
	switch {
	case listener.TLS == nil && (listener.Protocol == gatewayv1.HTTPSProtocolType || listener.Protocol == gatewayv1.TLSProtocolType):
		return find(invalid, "protocol %s needs a tls section", listener.Protocol), false
	case !terminates(listener) || usesMeshCertificate(listener):
		return finding{}, true
	case len(listener.TLS.CertificateRefs) > maxCertificates:
		return find(invalid, "Istio serves at most %d certificates on a listener", maxCertificates), false
	}
	for _, reference := range listener.TLS.CertificateRefs {
		f := v.checkKeyPairRef(owner, reference, string(invalid))
		fault, usable = cmp.Or(fault, f), usable || !f.found()
	}
	return fault, usable || !fault.found()
}

func (v *view) checkKeyPairRef(from ref, reference gatewayv1.SecretObjectReference, invalid string) finding {
	to := resolve(reference.Group, reference.Kind, reference.Namespace, reference.Name, kindSecret, from.Namespace)
	if to.kind != kindSecret {
		return find(invalid, "a certificate must be in a Secret, not in a %s", to.kind)
	}
	return v.checkCredential(from, to, invalid, func(c *credential) string { return c.keyPairFault })
}

// checkCredential asks for the grant first, so that status does not tell whether a
// Secret exists in a namespace that has granted nothing.
func (v *view) checkCredential(from, to ref, invalid string, faultOf func(*credential) string) finding {
	if !v.permits(from, to) {
		return notPermitted(from, to)
	}
	lookUp := v.configMap
	if to.kind == kindSecret {
		lookUp = v.secret
	}
	switch found := lookUp(to.NamespacedName); {
	case found == nil:
		return find(invalid, "%s does not exist", to)
	case faultOf(found) != "":
		return find(invalid, "%s %s", to, faultOf(found))
	default:
		return finding{}
	}
}

// checkClientCertificate checks the certificate that a Gateway shows to its backends.
func (v *view) checkClientCertificate(gateway *gatewayv1.Gateway) finding {
	config := gateway.Spec.TLS
	if config == nil || config.Backend == nil || config.Backend.ClientCertificateRef == nil {
		return finding{}
	}
	return v.checkKeyPairRef(refTo(kindGateway, gateway), *config.Backend.ClientCertificateRef, string(gatewayv1.GatewayReasonInvalidClientCertificateRef))
}

// checkAuthorityRef checks the CA by which a listener validates its clients.
func (v *view) checkAuthorityRef(gateway *gatewayv1.Gateway, listener *gatewayv1.Listener) finding {
	validation := validationOn(gateway, listener.Port)
	if !terminates(listener) || usesMeshCertificate(listener) || validation == nil || len(validation.CACertificateRefs) == 0 {
		return finding{}
	}
	if len(validation.CACertificateRefs) > 1 {
		return find(gatewayv1.ListenerReasonInvalidCACertificateRef, "Istio takes only one caCertificateRef")
	}
	reference := validation.CACertificateRefs[0]
	to := resolve(&reference.Group, &reference.Kind, reference.Namespace, reference.Name, "", gateway.Namespace)
	if to.kind != kindConfigMap && to.kind != kindSecret {
		return find(gatewayv1.ListenerReasonInvalidCACertificateKind, "a CA certificate must be in a ConfigMap or a Secret, not in a %s", to.kind)
	}
	return v.checkAuthorityIn(refTo(kindGateway, gateway), to)
}

// checkAuthorityIn has the same reason on listeners and on policies.
func (v *view) checkAuthorityIn(from, to ref) finding {
	return v.checkCredential(from, to, string(gatewayv1.ListenerReasonInvalidCACertificateRef), func(c *credential) string { return c.authorityFault })
}

func validationOn(gateway *gatewayv1.Gateway, port gatewayv1.PortNumber) *gatewayv1.FrontendTLSValidation {
	if gateway.Spec.TLS == nil || gateway.Spec.TLS.Frontend == nil {
		return nil
	}
	for _, override := range gateway.Spec.TLS.Frontend.PerPort {
		if override.Port == port {
			return override.TLS.Validation
		}
	}
	return gateway.Spec.TLS.Frontend.Default.Validation
}

// admitsUnverifiedClients reports whether any port is set to AllowInsecureFallback.
func admitsUnverifiedClients(gateway *gatewayv1.Gateway) bool {
	if gateway.Spec.TLS == nil || gateway.Spec.TLS.Frontend == nil {
		return false
	}
	insecure := func(config gatewayv1.TLSConfig) bool {
		return config.Validation != nil && config.Validation.Mode == gatewayv1.AllowInsecureFallback
	}
	frontend := gateway.Spec.TLS.Frontend
	return insecure(frontend.Default) || slices.ContainsFunc(frontend.PerPort, func(p gatewayv1.TLSPortConfig) bool { return insecure(p.TLS) })
}
