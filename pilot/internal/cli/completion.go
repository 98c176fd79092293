package cli

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
)

// completionTimeout keeps a shell from hanging on a cluster that is away.
const completionTimeout = 5 * time.Second

// addCompletion adds cobra's command, which by itself would succeed for a shell that it does not know.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	cmd, _, _ := root.Find([]string{"completion"})
	cmd.Short = "Print a shell completion script"
	cmd.Long = `Print a script that completes commands, flags, and the names in your cluster.

For "kubectl pilot-status", kubectl does the completing: link this binary onto the PATH
as ` + pluginCompleter + `.`
	cmd.Example = `  source <(pilot-status completion bash)
  pilot-status completion zsh > "${fpath[1]}/_pilot-status"
  pilot-status completion fish > ~/.config/fish/completions/pilot-status.fish`
	cmd.Args = cobra.ArbitraryArgs
	cmd.RunE = func(*cobra.Command, []string) error { return errors.New("name one shell: bash, zsh, fish, powershell") }
}

// completeFlag panics on a flag that does not exist, which any run of the program shows.
func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err)
	}
}

func (f *selector) completeArgs(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	var words []string
	s := fleet.Selection{Kind: fleet.Entries, Namespace: f.namespace}
	prefix := typed[:strings.Index(typed, "/")+1]
	word, _, _ := strings.Cut(append(slices.Clone(args), prefix)[0], "/")
	if kind, ok := fleet.ParseKind(word); ok {
		s.Kind = kind
	} else if len(args) == 0 && !f.entriesOnly {
		words = strings.Split(kindWords, "|")
	}
	names := sets.New[string]()
	for _, object := range f.candidates(cmd.Context(), s) {
		names.Insert(prefix + object.Key.Name)
	}
	words = append(words, sets.List(names.Delete(args...).Delete(words...))...)
	return startingWith(typed, words), cobra.ShellCompDirectiveNoFileComp
}

// completeNamespaces offers the namespaces that hold entries: on a large cluster most hold none.
func (f *selector) completeNamespaces(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	everywhere := selector{app: f.app, allNamespaces: true}
	s, _ := everywhere.parse(args) // Only the kind is used, and a bad name does not change it.
	namespaces := map[string]bool{}
	for _, object := range everywhere.candidates(cmd.Context(), fleet.Selection{Kind: s.Kind}) {
		namespaces[object.Key.Namespace] = true
	}
	return startingWith(typed, slices.Sorted(maps.Keys(namespaces))), cobra.ShellCompDirectiveNoFileComp
}

// candidates returns nothing on an error, since a shell has nowhere to show one.
func (f *selector) candidates(ctx context.Context, s fleet.Selection) []*fleet.Object {
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	if f.list(ctx, s) != nil {
		return nil
	}
	return f.Objects
}

func (f *kubeFlags) completeContexts(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	config, _ := f.loader().RawConfig() // A kubeconfig that does not load has no contexts.
	return startingWith(typed, slices.Sorted(maps.Keys(config.Contexts))), cobra.ShellCompDirectiveNoFileComp
}

func startingWith(typed string, words []string) []string {
	return slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, typed) })
}
