package server

import (
	"bufio"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/pilot-status/pilot-status/pkg/faketime"
)

func TestALogThatBlocksCostsOnlyTheLinesPastTheBacklog(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		unread, output := io.Pipe()
		queue := newLogQueue()
		log := slog.New(queued{slog.NewTextHandler(output, nil), queue}).With("replica", "a")
		log.Info("first")
		synctest.Wait()
		for range logBacklog + 7 {
			log.Info("later")
		}
		queue.flush() // It gives up.

		lines := bufio.NewScanner(unread)
		if lines.Scan(); !strings.HasSuffix(lines.Text(), "msg=first replica=a") {
			t.Errorf("the first line is %q", lines.Text())
		}
		go func() {
			queue.flush()
			_ = output.Close()
		}()
		later := 0
		for lines.Scan() {
			later++
		}
		if dropped := testutil.ToFloat64(queue.dropped); later != logBacklog || dropped != 7 {
			t.Errorf("%d lines were written and %v dropped", later, dropped)
		}
	})
}
