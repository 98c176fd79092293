// Package debugport reaches a replica's debug address: directly, or through the API
// server, since in a pod it listens on loopback alone.
//
// A forwarded port listens on this machine's loopback only. Requests use no proxy,
// follow no redirect, and read a bounded answer.
package debugport

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect"
)

const (
	requestTimeout = 15 * time.Second
	maxAnswer      = 4 << 20
)

// Replica is one debug address.
type Replica struct {
	// URL has no trailing slash.
	URL string
}

// At returns the replica at host:port or at a URL. As for serve, the host may be empty.
func At(address string) (Replica, error) {
	text := address
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" || text != address && parsed.Port() == "" {
		return Replica{}, fmt.Errorf("--debug-addr %q is not an address such as 127.0.0.1:15115", address)
	}
	if parsed.Hostname() == "" {
		parsed.Host = net.JoinHostPort("127.0.0.1", parsed.Port())
	}
	return Replica{URL: parsed.Scheme + "://" + parsed.Host + strings.TrimSuffix(parsed.EscapedPath(), "/")}, nil
}

// Reach returns nil if the replica serves its page.
func (r Replica) Reach(ctx context.Context) error {
	_, err := r.get(ctx, "/")
	return err
}

// Detail asks for what the replica knows of an object.
func (r Replica) Detail(ctx context.Context, key api.Key) (*inspect.Detail, error) {
	body, err := r.get(ctx, inspect.DetailPath(key))
	if err != nil {
		return nil, err
	}
	var detail inspect.Detail
	if json.Unmarshal(body, &detail) != nil || detail.Key() != key {
		return nil, fmt.Errorf("%s is not the debug address of pilot-status", r.URL)
	}
	return &detail, nil
}

func (r Replica) get(ctx context.Context, path string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.URL+path, http.NoBody)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("no replica answers at %s: %w", r.URL, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil || response.StatusCode == http.StatusOK {
		return body, err
	}
	var problem inspect.Problem
	if json.Unmarshal(body, &problem) == nil && problem.Error != "" {
		return nil, errors.New(problem.Error)
	}
	return nil, fmt.Errorf("%s answers %d: is it the debug address of pilot-status?", r.URL, response.StatusCode)
}
