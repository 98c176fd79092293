package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
)

// kindWords are the kinds that help and completion offer.
const kindWords = "entries|services|groups|gateways"

// selector chooses objects as kubectl's flags and arguments do, and holds them once they are read.
type selector struct {
	*app
	// entriesOnly is set for a command that takes no other kind.
	entriesOnly bool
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

	// The rest is set by read.
	*fleet.Listing
	client *fleet.Client
	// around has the services around entries, and the members of services.
	around *fleet.Surroundings
}

func (f *selector) bind(cmd *cobra.Command) {
	f.bindNamespace(cmd)
	cmd.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
	cmd.Flags().StringVarP(&f.labels, "selector", "l", "", "select by labels, an entry's spec.labels included, as in app=pay,tier!=canary")
	if f.explicit {
		cmd.Flags().BoolVar(&f.all, "all", false, "select every object in the namespace")
	}
}

func (f *selector) bindNamespace(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.namespace, "namespace", "n", "", "namespace (default: the context's)")
	cmd.ValidArgsFunction = f.completeArgs
	completeFlag(cmd, "namespace", f.completeNamespaces)
}

// parse reads "[KIND] [NAME...]" or "KIND/NAME...". It leaves the namespace empty
// unless a flag gave one.
func (f *selector) parse(args []string) (fleet.Selection, error) {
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
		case !qualified:
			s.Kind = cmp.Or(s.Kind, fleet.Entries)
			name = arg
		case !known:
			return s, fmt.Errorf("%q is not KIND/NAME with a kind of %s; a namespace goes after -n", arg, kindWords)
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
	s.Kind = cmp.Or(s.Kind, fleet.Entries)
	if !f.allNamespaces {
		s.Namespace = f.namespace
	}
	return s, f.check(s)
}

func (f *selector) check(s fleet.Selection) error {
	named := len(s.Names) > 0
	wanted, err := labels.Parse(s.Labels)
	switch {
	case err != nil:
		return fmt.Errorf("invalid --selector: %w", err)
	case f.entriesOnly && s.Kind != fleet.Entries:
		return fmt.Errorf("this command works on entries, not on %s", s.Kind)
	case s.Namespace != "" && len(validation.IsDNS1123Label(s.Namespace)) > 0:
		return fmt.Errorf("%q is not a valid namespace", s.Namespace)
	case named && (s.Labels != "" || f.all):
		return errors.New("give names, --selector or --all, but only one of them")
	case named && f.allNamespaces:
		return errors.New("a name needs its namespace: use -n instead of -A")
	case f.explicit && !named && wanted.Empty() && !f.all:
		return fmt.Errorf("say which %s: give names, --selector or --all", s.Kind)
	default:
		return nil
	}
}

// list connects and reads a selection, by default in the namespace of the context or of the pod.
func (f *selector) list(ctx context.Context, s fleet.Selection) (err error) {
	f.client, err = f.connect()
	if err == nil && s.Namespace == "" && !f.allNamespaces {
		s.Namespace, _, err = f.kube.loader().Namespace()
	}
	if err == nil {
		f.Listing, err = f.client.List(ctx, s)
	}
	return err
}

// read reads the objects that the arguments and flags select, and their surroundings.
func (f *selector) read(ctx context.Context, args []string) error {
	s, err := f.parse(args)
	if err != nil {
		return err
	}
	if err := f.list(ctx, s); err != nil {
		return err
	}
	for _, cause := range f.Omitted {
		f.notes.Linef("warning: some %s are left out: %v", s.Kind, cause)
	}
	f.readAround(ctx)
	f.Listing = f.Only(func(o *fleet.Object) bool { return !f.hides(o) })
	switch {
	case len(f.Objects) > 0 || !f.explicit:
	case f.all && f.allMayBeNone:
		f.notes.Linef("No %s %s.", s.Kind, f.Selection.Where())
	default:
		return fmt.Errorf("no %s %s", s.Kind, f.Selection.Where())
	}
	return nil
}

func (f *selector) readAround(ctx context.Context) {
	kind := f.Selection.Kind
	allChecked := !slices.ContainsFunc(f.Objects, func(o *fleet.Object) bool { return !o.Checked() })
	if kind == fleet.Gateways || kind == fleet.Entries && f.ownStateOnly && allChecked {
		f.around = fleet.Among()
		return
	}
	f.around = f.client.Around(ctx, f.Listing)
	// Only the entries tell whether a Service is one to hide.
	if kind.IsService() && (!f.membersLater || slices.ContainsFunc(f.Objects, f.around.OnlyPods)) {
		if err := f.around.ReadEntries(ctx); err != nil {
			f.notes.Linef("warning: going on without the members: %v", err)
		}
	}
}

// readPods adds the ready pods of the selected services to their views.
func (f *selector) readPods(ctx context.Context) {
	if err := f.around.ReadPods(ctx, f.Objects); err != nil {
		f.notes.Linef("warning: ready pods are not counted: %v", err)
	}
}

// hides keeps "services" from meaning every Service of a cluster's pods. One that is the
// only service of a given name is meant all the same.
func (f *selector) hides(o *fleet.Object) bool {
	if f.Selection.Kind != fleet.Services || f.around.Entries == nil || !f.around.OnlyPods(o) {
		return false
	}
	return len(f.Selection.Names) == 0 || slices.ContainsFunc(f.Objects, func(other *fleet.Object) bool {
		return other.Key.Name == o.Key.Name && other.Key != o.Key
	})
}

func (a *app) connect() (*fleet.Client, error) {
	config, err := a.kube.restConfig()
	if err != nil {
		return nil, err
	}
	return fleet.New(config)
}
