package sandbox

import (
	"context"
	"fmt"
	"io"
	"net"

	"k8s.io/apiextensions-apiserver/pkg/apiserver"
	crdoptions "k8s.io/apiextensions-apiserver/pkg/cmd/server/options"
	generatedopenapi "k8s.io/apiextensions-apiserver/pkg/generated/openapi"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/endpoints/openapi"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/apiserver/pkg/util/webhook"

	"github.com/pilot-status/pilot-status/tools/sandbox/process"
)

func (c *Cluster) startEmbedded(ctx context.Context) error {
	listener, err := process.Listen(c.addr)
	if err != nil {
		return err
	}
	server, err := c.newEmbedded(listener)
	if err != nil {
		_ = listener.Close()
		return fmt.Errorf("embedded API server: %w", err)
	}

	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	ctx, fail := context.WithCancelCause(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		fail(server.PrepareRun().RunWithContext(life))
	}()
	// A graceful shutdown closes the listener, which breaks all its connections: watches cannot hold the server up.
	c.kill = func() {
		stop()
		<-done
	}
	// The server ends the whole process if it is stopped during its start-up hooks, so even a cancelled start waits.
	return poll(context.WithoutCancel(ctx), func(attempt context.Context) error {
		select {
		case <-done:
			return fmt.Errorf("embedded API server: %w", context.Cause(ctx))
		default:
			return c.ready(attempt)
		}
	})
}

// newEmbedded assembles the CRD half of kube-apiserver, without the parts that would call the other half.
func (c *Cluster) newEmbedded(listener net.Listener) (*genericserver.GenericAPIServer, error) {
	o := crdoptions.NewCustomResourceDefinitionsServerOptions(io.Discard, io.Discard)
	etcd, serving := o.RecommendedOptions.Etcd, o.RecommendedOptions.SecureServing
	etcd.StorageConfig.Transport.ServerList = []string{c.EtcdURL()}
	// These polls feed only metrics, and one that is in flight at a stop logs its retries to standard error.
	etcd.StorageConfig.CountMetricPollPeriod, etcd.StorageConfig.DBMetricPollInterval = 0, 0
	serving.Listener = listener
	serving.ServerCert.CertKey = options.CertKey{CertFile: c.cert.CertFile, KeyFile: c.cert.KeyFile}

	generic := genericserver.NewRecommendedConfig(apiserver.Codecs)
	generic.EffectiveVersion = compatibility.DefaultBuildEffectiveVersion()
	generic.ExternalAddress = c.addr
	generic.MergedResourceConfig = apiserver.DefaultAPIResourceConfigSource()
	generic.Authorization.Authorizer = authorizerfactory.NewAlwaysAllowAuthorizer()
	generic.Authentication.Authenticator = authenticatorfactory.NewFromTokens(map[string]*user.DefaultInfo{
		c.Config.BearerToken: {Name: "admin", Groups: []string{user.SystemPrivilegedGroup}},
	}, nil)
	namer := openapi.NewDefinitionNamer(apiserver.Scheme)
	generic.OpenAPIConfig = genericserver.DefaultOpenAPIConfig(generatedopenapi.GetOpenAPIDefinitions, namer)
	generic.OpenAPIV3Config = genericserver.DefaultOpenAPIV3Config(generatedopenapi.GetOpenAPIDefinitions, namer)
	if err := etcd.ApplyTo(&generic.Config); err != nil {
		return nil, err
	}
	if err := serving.ApplyToConfig(&generic.Config); err != nil {
		return nil, err
	}

	config := apiserver.Config{
		GenericConfig: generic,
		ExtraConfig: apiserver.ExtraConfig{
			CRDRESTOptionsGetter: crdoptions.NewCRDRESTOptionsGetter(*etcd, generic.ResourceTransformers, generic.StorageObjectCountTracker),
			ServiceResolver:      webhook.NewDefaultServiceResolver(),
			MasterCount:          1,
		},
	}
	completed := config.Complete()
	// Complete leaves discovery to an aggregator. There is none here, and kubectl cannot work without it.
	completed.GenericConfig.EnableDiscovery = true
	server, err := completed.New(genericserver.NewEmptyDelegate())
	if err != nil {
		return nil, err
	}
	if c.options.Events {
		server.GenericAPIServer.Handler.NonGoRestfulMux.HandlePrefix("/api/v1/", new(eventStore).handler())
	}
	return server.GenericAPIServer, nil
}
