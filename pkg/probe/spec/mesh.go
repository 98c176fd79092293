package spec

import (
	"fmt"
	"slices"
	"strings"
)

// Workload is what the mesh knows of an Endpoint.
type Workload struct {
	// Sidecar is set if istiod takes the workload to have one.
	Sidecar bool
	// Account is the workload's service account. Empty stands for any of its namespace.
	Account string
	// HTTPPorts are those on which a sidecar speaks HTTP, and so connects to the application only for a request.
	HTTPPorts []uint32
}

// Peer is whom a check expects at the other end of mesh TLS.
type Peer struct {
	Workload
	Namespace string
	// Required rules plaintext out.
	Required bool
}

// peerAt returns nil if the check does not use mesh TLS. A host that the probe names is not the
// workload, and a probe on the workload's own host is behind the sidecar already.
func (c *Check) peerAt(at Endpoint) *Peer {
	s := c.Spec
	ownHost := s.host == "" || IsLocalhost(s.host) || c.Address() == at.Address
	if at.Local || !s.Mesh.Or(at.Workload.Sidecar && ownHost) {
		return nil
	}
	return &Peer{Workload: at.Workload, Namespace: at.Namespace, Required: s.Mesh.on}
}

// Is reports whether the path of a SPIFFE ID is the peer's.
func (p *Peer) Is(path string) bool {
	account, inNamespace := strings.CutPrefix(path, "/ns/"+p.Namespace+"/sa/")
	return inNamespace && (p.Account == "" || account == p.Account)
}

// String names the peer's identity.
func (p *Peer) String() string {
	if p.Account == "" {
		return "an account of namespace " + p.Namespace
	}
	return "the account " + p.Namespace + "/" + Printable(p.Account)
}

// key is empty for nil.
func (p *Peer) key() string {
	if p == nil {
		return ""
	}
	return fmt.Sprintf("/%s/%q/%v", p.Namespace, p.Account, p.HTTPPorts)
}

// Transport says in words how the check connects.
func (c *Check) Transport() string {
	peer := c.Peer
	if i := slices.IndexFunc(c.Parts(), func(part *Check) bool { return part.Peer != nil }); i >= 0 {
		peer = c.Parts()[i].Peer
	}
	switch {
	case peer == nil:
		return "without mesh TLS"
	case peer.Required:
		return "only over mesh TLS, to " + peer.String()
	default:
		return "over mesh TLS to " + peer.String() + ", or else without it"
	}
}
