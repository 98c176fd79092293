package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// confirm warns of each risk, and goes on only if the operator accepts them: with --yes, or on a terminal.
func (f *steering) confirm(ctx context.Context, risks []string) error {
	f.warn(risks)
	switch {
	case len(risks) == 0, f.yes:
		return nil
	case f.dryRun:
		f.notes.Linef("note: a real run needs --yes")
		return nil
	case term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd())):
		return ask(ctx, os.Stdin, os.Stderr)
	default:
		return errors.New("nothing was changed; pass --yes to go on despite the warning")
	}
}

func (f *steering) warn(risks []string) {
	for _, risk := range risks {
		f.notes.Linef("warning: %s", risk)
	}
}

// ask lets Ctrl-C end the read, which takes no context.
func ask(ctx context.Context, in io.Reader, out io.Writer) error {
	fmt.Fprint(out, "Go on? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n') // The end of the input is a no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return errors.New("nothing was changed")
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
