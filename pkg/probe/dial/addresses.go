package dial

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/internal/sockets"
	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

const (
	// maxAddresses bounds the sockets that one name can cost, for each IP family.
	maxAddresses = 8
	// maxHeadStart is how long an address has to itself before the next is tried too.
	maxHeadStart = 250 * time.Millisecond
)

// byName dials only what a look-up gave, so a record that changes meanwhile cannot
// get round the policy. Messages name no resolved address: records rotate.
func (a *Attempt) byName(ctx context.Context) Finding {
	first := a.resolve(ctx, answerLife)
	stale := a.Clock().Sub(first.at) >= freshAnswer
	f := a.atResolved(ctx, first)
	if f.Outcome == health.Passed || !stale {
		return f
	}
	// The target may have moved since.
	if fresh := a.resolve(ctx, freshAnswer); !slices.Equal(fresh.addresses, first.addresses) {
		return a.atResolved(ctx, fresh)
	}
	return f
}

func (a *Attempt) resolve(ctx context.Context, maxAge time.Duration) *resolution {
	defer a.Spent(&a.Timings.DNS, a.StepStart())
	return a.names.resolve(ctx, a.Hostname, a.Clock, maxAge)
}

func (a *Attempt) atResolved(ctx context.Context, r *resolution) Finding {
	if errors.Is(r.err, ErrNoAddress) {
		return unanswered(health.DNSError, r.err.Error())
	}
	if r.err != nil {
		return Void(r.err.Error())
	}
	permitted, why := a.sift(r.addresses)
	if len(permitted) == 0 {
		return NotAllowed("the name's address is " + why)
	}
	a.restart()
	return a.anyAddress(ctx, permitted)
}

// sift returns the permitted addresses, and why one was refused.
func (a *Attempt) sift(resolved []netip.Addr) (permitted []netip.Addr, why string) {
	perFamily := map[bool]int{}
	for _, ip := range resolved {
		if refusal := a.Refusal(a.Check, ip); refusal != "" {
			why = refusal
		} else if perFamily[ip.Is6()] < maxAddresses {
			perFamily[ip.Is6()]++
			permitted = append(permitted, ip)
		}
	}
	return permitted, why
}

// anyAddress passes if one address does. The next is tried as soon as one fails
// or has had its head start, so that a silent address cannot use up the timeout.
func (a *Attempt) anyAddress(ctx context.Context, ips []netip.Addr) Finding {
	if len(ips) == 1 {
		return a.at(ctx, ips[0])
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		branches  = make([]Branch, len(ips))
		ended     = make(chan int)
		headStart = min(maxHeadStart, time.Until(a.Deadline)/time.Duration(2*len(ips)))
		started   int
		winner    = -1
		room      = spec.UsualAddresses
		heldBack  bool
	)
	for running := 0; ; {
		var impatient <-chan time.Time
		if winner < 0 && started < len(ips) {
			if running == room && sockets.Take(ctx, a.SocketsPerAddress()) {
				room++
			}
			impatient = time.After(headStart)
			if running == room {
				heldBack = true
			} else {
				branches[started].Attempt = *a
				go func(i int) {
					branches[i].Finding = branches[i].at(ctx, ips[i])
					ended <- i
				}(started)
				started++
				running++
			}
		}
		if running == 0 {
			break
		}
		select {
		case <-impatient:
		case i := <-ended:
			running--
			// The first pass counts. One that is cut short by it may lack the server's claim.
			if winner < 0 && branches[i].Outcome == health.Passed {
				winner = i
				cancel()
			}
		}
	}
	if winner < 0 {
		winner = Decisive(branches, oneMustPass)
	}
	a.Timings = branches[winner].Timings
	a.Certificate = a.Certificate.Sooner(branches[winner].Certificate)
	if heldBack && branches[winner].Reason == health.Timeout {
		return Void("the prober is short of sockets")
	}
	return branches[winner].Finding
}
