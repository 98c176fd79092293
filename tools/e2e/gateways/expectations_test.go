package gateways

import "strings"

// expectations are what the conformance tests assert of the objects that are meant to be
// faulty, or whose routes they count. Of any other object they want only good news.
func expectations() map[string]facts {
	const (
		badCertificate = "False InvalidCertificateRef"
		notPermitted   = "False RefNotPermitted"
		notFound       = "False BackendNotFound"
		notAllowed     = "False NotAllowedByListeners"
		noHostname     = "False NoMatchingListenerHostname"
		noParent       = "False NoMatchingParent"
		noAuthority    = "False NoValidCACertificate"
	)
	https := func(fault string) facts {
		return facts{"listener https ResolvedRefs": fault, "listener https attachedRoutes": "0"}
	}
	client := func(fault string) facts { return facts{"ResolvedRefs": fault, "Accepted": accepted} }
	refused := func(parent, fault string) facts { return facts{"parent " + parent + " Accepted": fault} }
	unresolved := func(parent, fault string) facts {
		return facts{"parent " + parent + " Accepted": accepted, "parent " + parent + " ResolvedRefs": fault}
	}
	attached := func(listener, count string) facts {
		prefix := "listener " + listener
		return facts{prefix + " Accepted": "True", prefix + " ResolvedRefs": "True", prefix + " attachedRoutes": count}
	}
	stranger := facts{"Accepted": "False NotAllowed", "Programmed": "False NotAllowed"}
	clashes := func(set, kind, with string) facts {
		prefix := "listener " + strings.ToLower(kind) + "-conflict-with-" + with + "-listener "
		return facts{"Accepted": set, prefix + "Conflicted": "True " + kind + "Conflict", prefix + "Programmed": "False " + kind + "Conflict"}
	}
	const (
		noneValid  = "False ListenersNotValid"
		byHost     = "listenerset-hostname-conflict ListenerSet listenerset-with-hostname-conflict-with-"
		byProtocol = "listenerset-protocol-conflict ListenerSet listenerset-with-protocol-conflict-with-"
	)
	policy := func(fault, references string) facts {
		return facts{"ancestor same-namespace Accepted": fault, "ancestor same-namespace ResolvedRefs": references}
	}
	return map[string]facts{
		"backendtlspolicy-conflict-resolution BackendTLSPolicy conflicted-with-section-name-2":        policy("False Conflicted", resolved),
		"backendtlspolicy-conflict-resolution BackendTLSPolicy conflicted-without-section-name-2":     policy("False Conflicted", resolved),
		"backendtlspolicy-invalid-ca-certificate-ref BackendTLSPolicy malformed-ca-certificate-ref":   policy(noAuthority, "False InvalidCACertificateRef"),
		"backendtlspolicy-invalid-ca-certificate-ref BackendTLSPolicy nonexistent-ca-certificate-ref": policy(noAuthority, "False InvalidCACertificateRef"),
		"backendtlspolicy-invalid-kind BackendTLSPolicy invalid-kind":                                 policy(noAuthority, "False InvalidKind"),

		"listenerset-allowed-namespace-none ListenerSet listenerset-not-allowed":                   stranger,
		"listenerset-allowed-namespace-same ListenerSet listenerset-in-different-namespace":        stranger,
		"listenerset-allowed-namespace-selector ListenerSet listenerset-not-in-selected-namespace": stranger,
		"listenerset-default-not-allowed ListenerSet listenerset-default-not-allowed":              stranger,
		"listenerset-allowed-routes-namespaces HTTPRoute route-in-gateway-namespace":               refused("listenerset-test-allowed-routes-cross-ns", notAllowed),
		"listenerset-dual-parentref-independence HTTPRoute route-dual-parentref-one":               refused("gateway-dual-parentref/ls-dual-parentref-listener", noParent),
		"listenerset-gateway-parent-section-name-not-found HTTPRoute route-via-gateway":            refused("gateway-section-name/ls-only-listener", noParent),
		"listenerset-allowed-routes-supported-kinds ListenerSet listenerset-test-allowed-routes-supported-kinds": {
			"listener listener-set-listener-allowed-routes-tls-only ResolvedRefs": "False InvalidRouteKinds",
		},
		"listenerset-reference-grant ListenerSet listenerset-without-reference-grant": {
			"Accepted": noneValid, "listener listenerset-without-reference-grant-listener ResolvedRefs": notPermitted,
		},

		byHost + "gateway-1":          clashes(accepted, "Hostname", "gateway"),
		byHost + "gateway-2":          clashes(noneValid, "Hostname", "gateway"),
		byHost + "listener-set-1":     clashes(accepted, "Hostname", "listener-set"),
		byHost + "listener-set-2":     clashes(noneValid, "Hostname", "listener-set"),
		byProtocol + "gateway-1":      clashes(accepted, "Protocol", "gateway"),
		byProtocol + "gateway-2":      clashes(noneValid, "Protocol", "gateway"),
		byProtocol + "listener-set-1": clashes(accepted, "Protocol", "listener-set"),
		byProtocol + "listener-set-2": clashes(noneValid, "Protocol", "listener-set"),

		"gateway-invalid-default-frontend-client-certificate-validation Gateway invalid-default-client-validation-config": {
			"listener http Programmed": "True", "listener https Programmed": "False",
			"listener https ResolvedRefs": "False InvalidCACertificateRef", "listener https Accepted": noAuthority,
		},
		"gateway-invalid-listeners-unsupported-protocol Gateway gateway-only-unsupported-protocols": {
			"Accepted": "False ListenersNotValid", "listener invalid Accepted": "False UnsupportedProtocol", "listener invalid supportedKinds": "none",
		},
		"gateway-invalid-listeners-unsupported-protocol Gateway gateway-supported-and-unsupported-protocols": {
			"Accepted": "True ListenersNotValid", "listener http Accepted": accepted, "listener invalid Accepted": "False UnsupportedProtocol",
		},
		"gateway-invalid-parameters-ref Gateway gateway-invalid-parameters-ref": {"Accepted": "False InvalidParameters"},
		"gateway-invalid-route-kind Gateway gateway-only-invalid-route-kind": {
			"listener http ResolvedRefs": "False InvalidRouteKinds", "listener http supportedKinds": "none",
		},
		"gateway-invalid-route-kind Gateway gateway-supported-and-invalid-route-kind": {
			"listener http ResolvedRefs": "False InvalidRouteKinds", "listener http supportedKinds": "HTTPRoute",
		},
		"gateway-invalid-tls-backend-configuration Gateway gateway-client-certificate-nonexistent-secret":      client("False InvalidClientCertificateRef"),
		"gateway-invalid-tls-backend-configuration Gateway gateway-client-certificate-unsupported-group":       client("False InvalidClientCertificateRef"),
		"gateway-invalid-tls-backend-configuration Gateway gateway-client-certificate-unsupported-kind":        client("False InvalidClientCertificateRef"),
		"gateway-invalid-tls-backend-configuration Gateway gateway-client-certificate-malformed-secret":        client("False InvalidClientCertificateRef"),
		"gateway-invalid-tls-backend-configuration Gateway gateway-client-certificate-missing-reference-grant": client(notPermitted),

		"gateway-invalid-tls-configuration Gateway gateway-certificate-nonexistent-secret":      https(badCertificate),
		"gateway-invalid-tls-configuration Gateway gateway-certificate-unsupported-group":       https(badCertificate),
		"gateway-invalid-tls-configuration Gateway gateway-certificate-unsupported-kind":        https(badCertificate),
		"gateway-invalid-tls-configuration Gateway gateway-certificate-malformed-secret":        https(badCertificate),
		"gateway-secret-invalid-reference-grant Gateway gateway-secret-invalid-reference-grant": https(notPermitted),
		"gateway-secret-missing-reference-grant Gateway gateway-secret-missing-reference-grant": https(notPermitted),
		"gateway-static-addresses Gateway gateway-static-addresses":                             {"Accepted": "False UnsupportedAddress"},

		"gateway-with-attached-routes Gateway gateway-with-one-attached-route":  attached("http", "1"),
		"gateway-with-attached-routes Gateway gateway-with-two-attached-routes": attached("http", "2"),
		"gateway-with-attached-routes Gateway unresolved-gateway-with-one-attached-unresolved-route": {
			"listener tls Programmed": "False", "listener tls ResolvedRefs": "False", "listener tls attachedRoutes": "1",
		},
		"gateway-with-attached-routes HTTPRoute http-route-not-accepted": refused("gateway-with-two-attached-routes", noHostname),
		"gateway-with-attached-routes HTTPRoute http-route-4":            {"parent unresolved-gateway-with-one-attached-unresolved-route/tls ResolvedRefs": "False"},
		"gateway-with-attached-routes-with-port-8080 Gateway gateway-with-two-listeners-and-one-attached-route": {
			"listener http-unattached attachedRoutes": "0", "listener http attachedRoutes": "1",
		},
		"gateway-with-clientcertificate-validation-insecure-fallback Gateway client-validation-insecure-fallback": {
			"Accepted": accepted, "InsecureFrontendValidationMode": "True ConfigurationChanged",
		},
		"gateway-with-invalid-clientcertificate-validation Gateway gateway-with-invalid-client-cert-validation": {
			"listener https Programmed":                 "True",
			"listener https-unresolved ResolvedRefs":    "False InvalidCACertificateRef",
			"listener https-unresolved Accepted":        noAuthority,
			"listener https-unresolved Programmed":      "False",
			"listener https-invalid-kind ResolvedRefs":  "False InvalidCACertificateKind",
			"listener https-invalid-kind Accepted":      noAuthority,
			"listener https-grant-missing ResolvedRefs": notPermitted,
			"listener https-grant-missing Accepted":     noAuthority,
		},
		// The Gateway that this route names is in no manifest.
		"gateway-with-invalid-clientcertificate-validation HTTPRoute misconfigured-client-certificate-validation-https-test": {"parent client-validation-invalid Accepted": ""},

		"httproute-disallowed-kind HTTPRoute disallowed-kind": refused("tlsroutes-only", notAllowed),
		"httproute-hostname-intersection Gateway httproute-hostname-intersection": {
			"listener listener-1 attachedRoutes": "2", "listener listener-2 attachedRoutes": "1", "listener listener-3 attachedRoutes": "1",
		},
		"httproute-hostname-intersection HTTPRoute no-intersecting-hosts":                                              refused("httproute-hostname-intersection", noHostname),
		"httproute-invalid-backendref-unknown-kind HTTPRoute invalid-backend-ref-unknown-kind":                         unresolved("same-namespace", "False InvalidKind"),
		"httproute-invalid-cross-namespace-backend-ref HTTPRoute invalid-cross-namespace-backend-ref":                  unresolved("same-namespace", notPermitted),
		"httproute-invalid-nonexistent-backendref HTTPRoute invalid-nonexistent-backend-ref":                           unresolved("same-namespace", notFound),
		"httproute-invalid-reference-grant HTTPRoute reference-grant":                                                  unresolved("same-namespace", notPermitted),
		"httproute-partially-invalid-via-invalid-reference-grant HTTPRoute invalid-reference-grant":                    unresolved("same-namespace", notPermitted),
		"httproute-invalid-cross-namespace-parent-ref HTTPRoute invalid-cross-namespace-parent-ref":                    refused("same-namespace", notAllowed),
		"httproute-invalid-cross-namespace-parent-ref Gateway same-namespace":                                          attached("http", "0"),
		"httproute-invalid-parentref-not-matching-listener-port HTTPRoute httproute-listener-not-matching-route-port":  refused("same-namespace:81", noParent),
		"httproute-invalid-parentref-not-matching-listener-port Gateway same-namespace":                                attached("http", "0"),
		"httproute-invalid-parentref-not-matching-section-name HTTPRoute httproute-listener-not-matching-section-name": refused("same-namespace/http1:80", noParent),
		"httproute-invalid-parentref-not-matching-section-name Gateway same-namespace":                                 attached("http", "0"),
		"httproute-invalid-parentref-section-name-not-matching-port HTTPRoute httproute-listener-section-name-not-matching-port": refused(
			"gateway-with-one-not-matching-port-and-section-name-route/http:81", noParent),

		"tcproute-invalid-backendref-nonexistent TCPRoute tcp-route-invalid-backend-ref-nonexistent":    unresolved("tcp-gateway-invalid-backend/tcp", notFound),
		"tcproute-invalid-cross-namespace-backend-ref TCPRoute tcp-invalid-cross-namespace-backend-ref": unresolved("tcp-invalid-cross-namespace-backend-ref-gateway/tcp", notPermitted),
		"tcproute-invalid-non-tcp-listener TCPRoute tcp-route":                                          refused("tcp-mixed-protocol-gateway/only-allow-http-routes", notAllowed),

		"tlsroute-invalid-backendref-nonexistent TLSRoute invalid-backend-ref-nonexistent":     unresolved("gateway-tlsroute-invalid-backend-ref-nonexistent", notFound),
		"tlsroute-invalid-backendref-unknown-kind TLSRoute invalid-backend-ref-unknown-kind":   unresolved("gateway-tlsroute-invalid-backend-ref-unknown-kind", "False InvalidKind"),
		"tlsroute-invalid-no-matching-listener-hostname TLSRoute tlsroute-hostname-mismatch-1": refused("gateway-tls-exact-hostname", noHostname),
		"tlsroute-invalid-no-matching-listener-hostname TLSRoute tlsroute-hostname-mismatch-2": refused("gateway-tls-wildcard-hostname", noHostname),
		"tlsroute-invalid-no-matching-listener TLSRoute tlsroute-not-allowed-protocol-http":    refused("gateway-tlsroute-http-only", notAllowed),
		"tlsroute-invalid-no-matching-listener TLSRoute tlsroute-not-allowed-protocol-https":   refused("gateway-tlsroute-https-only", notAllowed),
		"tlsroute-invalid-no-matching-listener TLSRoute tlsroute-no-matching-section-name":     refused("gateway-tlsroute-tls-passthrough-only/nonexistent-listener", noParent),
		"tlsroute-invalid-reference-grant TLSRoute gateway-conformance-infra-test":             unresolved("gateway-tlsroute-referencegrant", notPermitted),
		"tlsroute-listener-passthrough-supported-kinds Gateway gateway-tlsroute-passthrough-supported-kind": {
			"listener tls-passthrough ResolvedRefs": "False InvalidRouteKinds", "listener tls-passthrough supportedKinds": "TLSRoute",
		},
		"tlsroute-listener-terminate-supported-kinds Gateway gateway-tlsroute-terminate-supported": {
			"listener tls-terminate Accepted": accepted, "listener tls-terminate supportedKinds": "TLSRoute",
		},
		"tlsroute-mixed-termination-same-namespace Gateway gateway-tlsroute-mixed-termination": {
			"Accepted": accepted, "listener tls-terminate attachedRoutes": "1", "listener tls-passthrough attachedRoutes": "1",
		},
	}
}
