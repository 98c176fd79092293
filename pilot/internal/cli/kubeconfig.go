package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// kubeFlags choose a cluster as kubectl does: from the flags, else KUBECONFIG or
// ~/.kube/config, else the pod's service account.
type kubeFlags struct {
	path      string
	context   string
	userAgent string
}

func (f *kubeFlags) bind(flags *pflag.FlagSet) {
	flags.StringVar(&f.path, "kubeconfig", "", "path of the kubeconfig file (default: $KUBECONFIG, ~/.kube/config, or the pod's account)")
	flags.StringVar(&f.context, "context", "", "kubeconfig context to use")
}

func (f *kubeFlags) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.path
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context})
}

// restConfig returns the way to the API server. It makes no request.
func (f *kubeFlags) restConfig() (*rest.Config, error) {
	config, err := f.loader().ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, errors.New("no cluster is configured: pass --kubeconfig or set KUBECONFIG")
	case err != nil:
		return nil, fmt.Errorf("load the kubeconfig: %w", err)
	}
	config.UserAgent = f.userAgent
	return config, nil
}
