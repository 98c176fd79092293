package http

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/netip"
	"time"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/dial"
	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

// maxTLSPeers bounds the servers that are remembered. Others get a full handshake each time.
const maxTLSPeers = 8192

// An HTTPS probe greets a server in one of two ways. The plain greeting suits nearly all
// and costs least: HTTP/1.1, the curve P-256, which Go computes fastest, and the last session if there is one.
// The broad one offers all that curl does and Go can, HTTP/2 included. A server that turns
// one down is tried with the other, and whichever it took comes first next time.

// tlsPeer names a server as its sessions know it.
type tlsPeer struct {
	to   netip.AddrPort
	name string
}

// tlsMemory is what a server's last handshakes taught. It is a tls.ClientSessionCache of one,
// since that of crypto/tls would cost a map and a list for each server.
type tlsMemory struct {
	broad   atomic.Bool
	session atomic.Pointer[tls.ClientSessionState]
}

func (m *tlsMemory) Get(string) (*tls.ClientSessionState, bool) {
	session := m.session.Load()
	return session, session != nil
}

func (m *tlsMemory) Put(_ string, session *tls.ClientSessionState) { m.session.Store(session) }

// overTLS makes one request on a new TLS connection.
func (a attempt) overTLS(ctx context.Context, h *hop) answer {
	peer := tlsPeer{h.to, a.ServerName()}
	peers := dial.State[dial.Expiring[tlsPeer, *tlsMemory]](a.Prober)
	memory, known := peers.Get(peer)
	if !known {
		memory = &tlsMemory{}
	}
	broad := memory.broad.Load()
	ans := a.greet(ctx, h, broad, memory)
	if ans.turnsGreetingDown() {
		memory.session.Store(nil)
		// If both fail, the broad greeting tells the cause, so that the message is stable.
		other := a.greet(ctx, h, !broad, memory)
		if taken := other.status != 0 && !other.turnsGreetingDown(); taken || !broad {
			ans = other
			memory.broad.Store(taken && !broad)
		}
	}
	if !known && ans.status != 0 && a.Spec.Timing.Period < dial.RenewAfter {
		peers.Put(peer, memory, time.Now().Add(dial.NextRenewal()), maxTLSPeers)
	}
	return ans
}

// turnsGreetingDown reports whether the other greeting might fare better.
func (ans *answer) turnsGreetingDown() bool {
	if ans.Outcome != health.Failed || ans.BadCertificate {
		return false
	}
	if ans.status == 0 {
		return ans.Reason == health.TLSError || ans.Reason == health.BadResponse
	}
	return ans.status == http.StatusHTTPVersionNotSupported || ans.status == http.StatusUpgradeRequired
}

func (a attempt) greet(ctx context.Context, h *hop, broad bool, memory *tlsMemory) answer {
	config := a.TLSConfig()
	if broad {
		config.NextProtos = []string{"h2", "http/1.1"}
	} else {
		config.CurvePreferences = []tls.CurveID{tls.CurveP256, tls.CurveP384, tls.CurveP521}
		// A resumed session shows no certificate, and so would hide one that has gone bad on either side.
		if !a.Verifies() && a.Spec.TLS.TLSFiles == (spec.TLSFiles{}) {
			config.ClientSessionCache = memory
		}
	}
	conn, err := a.Connect(ctx, h.to, false, nil)
	if err != nil {
		return answer{Finding: a.Judge(err)}
	}
	secured, err := a.Handshake(conn, config)
	if err != nil {
		_ = conn.Close()
		return answer{Finding: a.Judge(err)}
	}
	if broad && secured.ConnectionState().NegotiatedProtocol == "h2" {
		return a.overHTTP2(ctx, secured, h)
	}
	ans := a.exchangeHTTP1(secured, h)
	a.keepOrRelease(secured, h, ans)
	return ans
}
