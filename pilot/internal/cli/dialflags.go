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
	flags.Var(cidrsFlag{&options.Policy.Allow}, "allow-cidr", "probe these ranges only (default: all but loopback, link-local, multicast and cloud metadata)")
	flags.Var(cidrsFlag{&options.Policy.Deny}, "deny-cidr", "never probe these ranges; wins over --allow-cidr")
	flags.StringVar(&options.TLSDir, "probe-tls-dir", "", "folder of the CAs and client certificates that probes may name")
}

// bindClientCertFlag is for the commands that act for the server, and not with the caller's own files.
func bindClientCertFlag(flags *pflag.FlagSet, options *probe.Options) {
	options.ClientCertNamespaces = map[string][]string{}
	flags.Var(grantsFlag(options.ClientCertNamespaces), "client-cert-namespaces",
		"let the probes of these namespaces, or of * for all, use the client keys in a file or folder of --probe-tls-dir; may be repeated")
}

// grantsFlag collects PATH=NAMESPACE,NAMESPACE.
type grantsFlag map[string][]string

func (grantsFlag) Type() string { return "path=names" }

func (grantsFlag) String() string { return "" }

func (f grantsFlag) Set(text string) error {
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
		f[path] = append(f[path], namespace)
	}
	return nil
}

// cidrsFlag collects address ranges, repeated or comma-separated. A bare address is a
// range of one.
type cidrsFlag struct{ ranges *[]netip.Prefix }

func (cidrsFlag) Type() string { return "cidrs" }

func (f cidrsFlag) String() string {
	if f.ranges == nil {
		return ""
	}
	texts := make([]string, len(*f.ranges))
	for i, prefix := range *f.ranges {
		texts[i] = prefix.String()
	}
	return strings.Join(texts, ",")
}

func (f cidrsFlag) Set(list string) error {
	for text := range strings.SplitSeq(list, ",") {
		text = strings.TrimSpace(text)
		prefix, err := netip.ParsePrefix(text)
		if address, addrErr := netip.ParseAddr(text); addrErr == nil {
			prefix, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return fmt.Errorf("%q is not a range such as 10.0.0.0/8", text)
		}
		*f.ranges = append(*f.ranges, prefix.Masked())
	}
	return nil
}
