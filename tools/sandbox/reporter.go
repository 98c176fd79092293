package sandbox

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/pilot-status/pilot-status/tools/sandbox/process"
)

// Reporter is `pilot-status serve` on loopback addresses that stay the same across restarts.
type Reporter struct {
	// Process is the latest run. It is nil before Start.
	*process.Process
	// Command is what the next Start runs.
	Command process.Command

	MonitoringAddr, DebugAddr, GRPCAddr, SecureGRPCAddr string
}

// NewReporter prepares `binary serve args...`. Unless args say otherwise, it listens on free loopback ports and may
// probe loopback and nothing else.
func NewReporter(binary, kubeconfig string, args ...string) (*Reporter, error) {
	r := &Reporter{}
	args = DefaultFlag(args, "--kubeconfig", kubeconfig)
	args = DefaultFlag(args, "--allow-cidr", "127.0.0.0/8,::1/128")
	// Targets share this address with the Pods that are made up in any namespace.
	args = DefaultFlag(args, "--allow-cluster-addresses", "127.0.0.1")
	for flag, addr := range map[string]*string{
		"--monitoring-addr":  &r.MonitoringAddr,
		"--debug-addr":       &r.DebugAddr,
		"--grpc-addr":        &r.GRPCAddr,
		"--secure-grpc-addr": &r.SecureGRPCAddr,
	} {
		free, err := process.FreeAddr()
		if err != nil {
			return nil, err
		}
		args = DefaultFlag(args, flag, free)
		*addr = FlagValues(args, flag)[0]
	}
	r.Command = process.Command{Path: binary, Args: append([]string{"serve"}, args...)}
	return r, nil
}

// Start starts the process, and does not wait for it to be ready.
func (r *Reporter) Start() error {
	started, err := process.Start(r.Command)
	if err == nil {
		r.Process = started
	}
	return err
}

// WaitReady waits until /readyz passes. It fails early if the process exits.
func (r *Reporter) WaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return r.Await(ctx, func(ctx context.Context) error {
		_, err := Get(ctx, "http://"+r.MonitoringAddr+"/readyz")
		return err
	})
}

// Metrics scrapes the process.
func (r *Reporter) Metrics(ctx context.Context) (Metrics, error) {
	return Scrape(ctx, "http://"+r.MonitoringAddr+"/metrics")
}

// Get returns the body at a URL. Any status but 200 is an error, which comes with the body.
func Get(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return "", err
	}
	request.Close = true
	// The default client would send an address outside loopback to the user's HTTP proxy.
	response, err := (&http.Client{Transport: &http.Transport{}}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %.200s", url, response.Status, body)
	}
	return string(body), err
}

// FlagValues returns each value that args give to a flag such as "--revision". A flag with no value counts as "true".
func FlagValues(args []string, flag string) []string {
	var values []string
	for i, arg := range args {
		value, joined := strings.CutPrefix(arg, flag+"=")
		switch {
		case joined:
			values = append(values, value)
		case arg == flag && i+1 < len(args) && !strings.HasPrefix(args[i+1], "--"):
			values = append(values, args[i+1])
		case arg == flag:
			values = append(values, "true")
		}
	}
	return values
}

// DefaultFlag returns args with flag=value added, unless they already set that flag.
func DefaultFlag(args []string, flag, value string) []string {
	if len(FlagValues(args, flag)) > 0 {
		return args
	}
	return append(slices.Clone(args), flag+"="+value)
}
