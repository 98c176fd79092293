package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pilot-status/pilot-status/pilot/internal/cli/display"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
)

// selectionFlags choose objects as kubectl's flags and arguments do.
type selectionFlags struct {
	app *app
	// kinds are those that the command works on. The first is the default.
	kinds []fleet.Kind
	// explicit is set for commands that never take silence to mean every object.
	explicit bool
	// allMayBeNone is set for a command that has reached its goal when --all finds nothing.
	allMayBeNone bool
	// ownStateOnly is set when the services around entries are needed only to tell whether those are checked.
	ownStateOnly bool
	// membersLater is set for a command that reads the members of services once it has edited those.
	membersLater bool

	namespace     string
	allNamespaces bool
	labels        string
	all           bool
}

func (f *selectionFlags) bind(cmd *cobra.Command) {
	f.bindNamespace(cmd)
	cmd.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
	cmd.Flags().StringVarP(&f.labels, "selector", "l", "", "select by labels, an entry's spec.labels included, as in app=pay,tier!=canary")
	if f.explicit {
		cmd.Flags().BoolVar(&f.all, "all", false, "select every object in the namespace")
	}
}

func (f *selectionFlags) bindNamespace(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.namespace, "namespace", "n", "", "namespace (default: the context's)")
	cmd.ValidArgsFunction = f.completeArgs
	completeFlag(cmd, "namespace", f.completeNamespaces)
}

// parse reads "[KIND] [NAME...]" or "KIND/NAME...". It leaves the namespace empty
// unless a flag gave one.
func (f *selectionFlags) parse(args []string) (fleet.Selection, error) {
	s := fleet.Selection{Labels: f.labels}
	if len(args) > 0 {
		if kind, ok := fleet.ParseKind(args[0]); ok {
			s.Kind = kind
			args = args[1:]
		}
	}
	for _, arg := range args {
		word, name, qualified := strings.Cut(arg, "/")
		kind, known := fleet.ParseKind(word)
		switch {
		case !qualified && s.Kind == "":
			s.Kind = f.kinds[0]
			name = arg
		case !qualified:
			name = arg
		case !known:
			return s, fmt.Errorf("%q is not KIND/NAME with a kind of %s; a namespace goes after -n", arg, f.kindList())
		case s.Kind != "" && s.Kind != kind:
			return s, fmt.Errorf("%s and %s cannot be mixed in one command", s.Kind, kind)
		default:
			s.Kind = kind
		}
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return s, fmt.Errorf("%q is not a valid name", name)
		}
		if !slices.Contains(s.Names, name) {
			s.Names = append(s.Names, name)
		}
	}
	if s.Kind == "" {
		s.Kind = f.kinds[0]
	}
	if !f.allNamespaces {
		s.Namespace = f.namespace
	}
	return s, f.check(s)
}

func (f *selectionFlags) check(s fleet.Selection) error {
	named := len(s.Names) > 0
	selector, err := labels.Parse(s.Labels)
	switch {
	case err != nil:
		return fmt.Errorf("invalid --selector: %w", err)
	case !slices.ContainsFunc(f.kinds, s.Kind.Within):
		return fmt.Errorf("this command works on %s, not on %s", f.kindList(), s.Kind)
	case s.Namespace != "" && len(validation.IsDNS1123Label(s.Namespace)) > 0:
		return fmt.Errorf("%q is not a valid namespace", s.Namespace)
	case named && (s.Labels != "" || f.all):
		return errors.New("give names, --selector or --all, but only one of them")
	case named && f.allNamespaces:
		return errors.New("a name needs its namespace: use -n instead of -A")
	case f.explicit && !named && selector.Empty() && !f.all:
		return fmt.Errorf("say which %s: give names, --selector or --all", s.Kind)
	default:
		return nil
	}
}

func (f *selectionFlags) kindList() string {
	words := make([]string, len(f.kinds))
	for i, kind := range f.kinds {
		words[i] = string(kind)
	}
	return strings.Join(words, " or ")
}

// connect fills in the selection's namespace and returns a client to read it with.
func (f *selectionFlags) connect(s *fleet.Selection) (*fleet.Client, error) {
	client, err := f.app.client()
	if err == nil && s.Namespace == "" && !f.allNamespaces {
		s.Namespace, err = f.app.kube.namespace()
	}
	return client, err
}

// list reads the objects that the arguments and flags select.
func (f *selectionFlags) list(cmd *cobra.Command, args []string) (*fleet.Client, *fleet.Listing, error) {
	s, err := f.parse(args)
	if err != nil {
		return nil, nil, err
	}
	client, err := f.connect(&s)
	if err != nil {
		return nil, nil, err
	}
	listing, err := client.List(cmd.Context(), s)
	if err != nil {
		return nil, nil, err
	}
	for _, cause := range listing.Omitted {
		display.New(cmd.ErrOrStderr()).Linef("warning: some %s are left out: %v", s.Kind, cause)
	}
	if len(listing.Objects) == 0 && s.Kind != fleet.Services { // For services, view has the last word.
		err = f.none(cmd, s)
	}
	return client, listing, err
}

// none answers a selection that has no objects.
func (f *selectionFlags) none(cmd *cobra.Command, s fleet.Selection) error {
	switch {
	case !f.explicit:
	case f.all && f.allMayBeNone:
		display.New(cmd.ErrOrStderr()).Linef("No %s %s.", s.Kind, s.Where())
	default:
		return fmt.Errorf("no %s %s", s.Kind, s.Where())
	}
	return nil
}

func (a *app) client() (*fleet.Client, error) {
	config, err := a.kube.restConfig()
	if err != nil {
		return nil, err
	}
	return fleet.New(config)
}
