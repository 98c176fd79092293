// Package sandbox runs a real Kubernetes API server on loopback, with Istio's and Gateway API's CRDs, and runs
// pilot-status against it. It backs `make run`, the end-to-end tests and the benchmarks.
//
// Nothing listens beyond loopback, the API server requires a token, and Close leaves no process or file behind. There
// is no controller manager, scheduler or kubelet: nothing is garbage collected, and a Pod is only an object.
package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/go-logr/logr"
	"go.etcd.io/etcd/server/v3/embed"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/pilot-status/pilot-status/tools/sandbox/faultproxy"
	"github.com/pilot-status/pilot-status/tools/sandbox/pki"
	"github.com/pilot-status/pilot-status/tools/sandbox/process"
)

// startTimeout is generous because a busy two-core machine may start several servers at once.
const startTimeout = 3 * time.Minute

// Backend is a kind of API server.
type Backend int

const (
	// Embedded runs in this process and needs only Go. It serves custom resources alone: no Pods, Leases or RBAC.
	Embedded Backend = iota
	// Full is a kube-apiserver process, with RBAC, service account tokens and TokenReview.
	Full
)

// Options configure a Cluster. The zero value is the embedded back end with both sets of CRDs.
type Options struct {
	Backend Backend
	// NoIstio and NoGatewayAPI leave those CRDs out. InstallIstio and InstallGatewayAPI add them later.
	NoIstio, NoGatewayAPI bool
	// Events makes the embedded back end keep Events too, in memory.
	Events bool
	// APIServerArgs and APIServerEnv are extra flags and variables for the full back end.
	APIServerArgs, APIServerEnv []string
}

// Cluster is etcd and an API server. Its clients act as an administrator and have no rate limit.
type Cluster struct {
	Clients
	Backend Backend
	// Config and the file Kubeconfig both give an administrator's access.
	Config     *rest.Config
	Kubeconfig string
	// CA signed the API server's certificate.
	CA *pki.Authority

	options  Options
	dir      string
	addr     string
	cert     *pki.Certificate
	etcd     *embed.Etcd
	etcdAddr string
	kill     func() // nil while the API server is stopped
	child    *process.Process
}

// Start returns a cluster that is ready for use. The context bounds only the start.
func Start(ctx context.Context, o Options) (*Cluster, error) {
	// The embedded server logs through this process-wide logger, and has no other.
	klog.SetLogger(logr.Discard())

	dir, err := os.MkdirTemp("", "pilot-status-sandbox-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Backend: o.Backend, options: o, dir: dir}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start the sandbox: %w", err), c.Close())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) (err error) {
	if c.addr, err = process.FreeAddr(); err != nil {
		return err
	}
	if c.CA, err = pki.New(c.dir); err != nil {
		return err
	}
	if c.cert, err = c.CA.Issue("127.0.0.1", "localhost"); err != nil {
		return err
	}
	c.Config = &rest.Config{
		Host:            "https://" + c.addr,
		BearerToken:     rand.Text(),
		TLSClientConfig: rest.TLSClientConfig{CAData: c.CA.PEM},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
	if c.Clients, err = NewClients(c.Config); err != nil {
		return err
	}
	c.Kubeconfig = c.path("admin.kubeconfig")
	if err := WriteKubeconfig(c.Kubeconfig, c.Config, "default"); err != nil {
		return err
	}
	if c.etcdAddr, err = process.FreeAddr(); err != nil {
		return err
	}
	if c.etcd, err = startEtcd(ctx, c.path("etcd"), c.etcdAddr); err != nil {
		return err
	}
	if err := c.StartAPIServer(ctx); err != nil {
		return err
	}
	if !c.options.NoIstio {
		if err := c.InstallIstio(ctx); err != nil {
			return err
		}
	}
	if !c.options.NoGatewayAPI {
		return c.InstallGatewayAPI(ctx)
	}
	return nil
}

// StopAPIServer kills the API server: its port closes and its connections break. The data stays.
func (c *Cluster) StopAPIServer() {
	if c.kill != nil {
		c.kill()
		c.kill = nil
	}
}

// StartAPIServer undoes StopAPIServer, on the same address, and waits until the server is ready.
func (c *Cluster) StartAPIServer(ctx context.Context) error {
	if c.kill != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if c.Backend == Full {
		return c.startFull(ctx)
	}
	return c.startEmbedded(ctx)
}

// Proxy starts a fault proxy in front of the API server. The caller ends it with Down.
func (c *Cluster) Proxy() (*faultproxy.Proxy, error) {
	return faultproxy.Start(c.Config.Host, c.CA.Pool(), c.cert.TLS)
}

// Close stops everything and deletes the data.
func (c *Cluster) Close() error {
	c.StopAPIServer()
	if c.etcd != nil {
		c.etcd.Close()
		c.etcd = nil
	}
	return os.RemoveAll(c.dir)
}

func (c *Cluster) path(name string) string { return c.dir + string(os.PathSeparator) + name }

func (c *Cluster) ready(ctx context.Context) error {
	return c.Kube.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
}

// poll calls check until it returns nil, and returns its last error if ctx ends first.
func poll(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(err, context.Cause(ctx))
		case <-time.After(50 * time.Millisecond):
		}
	}
}
