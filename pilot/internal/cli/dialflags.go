package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pilot-status/pilot-status/pkg/probe"
)

// bindDialFlags binds the flags that say what probes may reach and read.
func bindDialFlags(flags *pflag.FlagSet, options *probe.Options) {
	flags.Func("allow-cidr", "probe these `ranges` only (default: all but loopback, link-local, multicast and cloud metadata)", rangesInto(&options.Policy.Allow))
	flags.Func("deny-cidr", "never probe these `ranges`; wins over --allow-cidr", rangesInto(&options.Policy.Deny))
	flags.StringVar(&options.TLSDir, "probe-tls-dir", "", "folder of the CAs and client certificates that probes may name")
}

// bindClientCertFlag is for the commands that act for the server, and not with the caller's own files.
func bindClientCertFlag(flags *pflag.FlagSet, options *probe.Options) {
	options.ClientCertNamespaces = map[string][]string{}
	flags.Func("client-cert-namespaces",
		"`PATH=NAMES` lets the probes of those namespaces, or of * for all, use the client keys in a file or folder of --probe-tls-dir; may be repeated",
		func(text string) error { return addGrant(options.ClientCertNamespaces, text) })
}

// addGrant reads PATH=NAMESPACE,NAMESPACE.
func addGrant(grants map[string][]string, text string) error {
	path, list, _ := strings.Cut(text, "=")
	path = strings.TrimSpace(path)
	if !filepath.IsLocal(path) {
		return errors.New("start with a path inside --probe-tls-dir, as in db=shop,pay")
	}
	path = filepath.Clean(path)
	for namespace := range strings.SplitSeq(list, ",") {
		namespace = strings.TrimSpace(namespace)
		if namespace != "*" && len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("%q is not a namespace name, as in db=shop,pay", namespace)
		}
		grants[path] = append(grants[path], namespace)
	}
	return nil
}

// rangesInto collects address ranges, repeated or comma-separated. A bare address is a range of one.
func rangesInto(ranges *[]netip.Prefix) func(list string) error {
	return func(list string) error {
		for text := range strings.SplitSeq(list, ",") {
			text = strings.TrimSpace(text)
			prefix, err := netip.ParsePrefix(text)
			if address, addrErr := netip.ParseAddr(text); addrErr == nil {
				prefix, err = address.Prefix(address.BitLen())
			}
			if err != nil {
				return fmt.Errorf("%q is not a range such as 10.0.0.0/8", text)
			}
			*ranges = append(*ranges, prefix.Masked())
		}
		return nil
	}
}
