package status

import "github.com/pilot-status/pilot-status/pkg/backoff"

// section is what one request can write of an object.
type section uint8

// The sections, in the order in which they are written.
const (
	statusSection section = iota
	metadataSection
)

// sections is their number.
const sections = 2

func (s section) String() string { return [sections]string{"status", "labels and annotations"}[s] }

// part is the progress of one section of one object. Each has its own pacing, repair and
// retry, so a label that is refused or contested delays no status.
type part struct {
	entry   *entry
	section section

	// Guarded by Queue.mu.
	news uint64 // counts the values that were more than a repeat

	// Owned by the worker that holds the entry.
	handled uint64 // the count of news that has been stored
	rightAt string // a resourceVersion at which the handled values were all stored
	pacing  backoff.Contest
	written []*Value // by producer: the last value that took a write, even if it is forgotten since
	retry   *retry   // nil unless the last attempt failed
}
