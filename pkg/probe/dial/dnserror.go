package dial

import (
	"errors"
	"net"
	"strings"
)

// ErrNoAddress is the one end of a look-up that says something about the name.
var ErrNoAddress = errors.New("the name has no address")

var (
	errResolverFailed = errors.New("the prober's DNS resolver answered with an error")
	errResolverSilent = errors.New("the prober's DNS resolver did not answer")
	errNoDescriptors  = errors.New("the prober is out of file descriptors")
)

// JudgeDNS says what the error of a look-up means. It returns nil, ErrNoAddress, or another
// error for trouble with the resolver, which fails every name alike. A nil resolver is the system's.
//
// "No such name" for one family or search domain hides a failure for another, so before it
// is believed, again must repeat the look-up with the strict resolver that it is given. Asking
// strictly from the start would let a broken AAAA look-up discard a good A record.
func JudgeDNS(resolver *net.Resolver, err error, again func(strict *net.Resolver) error) error {
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		strict := &net.Resolver{StrictErrors: true}
		if resolver != nil {
			strict.PreferGo = resolver.PreferGo
			strict.Dial = resolver.Dial
		}
		err = again(strict)
	}
	// A DNSError keeps only the text of its cause.
	switch dns, ok := errors.AsType[*net.DNSError](err); {
	case err == nil:
		return nil
	case !ok:
		return errResolverSilent
	case dns.IsNotFound:
		return ErrNoAddress
	case dns.Err == "server misbehaving", dns.Err == "lame referral":
		return errResolverFailed
	case strings.Contains(dns.Err, "too many open files"):
		return errNoDescriptors
	default:
		return errResolverSilent
	}
}
