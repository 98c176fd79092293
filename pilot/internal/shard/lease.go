package shard

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// poolLabel marks a Lease as a replica's. Its value is a hash of revision and scope.
	poolLabel          = "pilot-status/pool"
	revisionAnnotation = "pilot-status/revision"
	scopeAnnotation    = "pilot-status/namespaces"
	blindAnnotation    = "pilot-status/blind"
	// processAnnotation tells apart two processes that were given one id.
	processAnnotation = "pilot-status/process"
	// noticeAnnotation holds an envelope.
	noticeAnnotation = "pilot-status/notice"

	maxIDLength = 253
)

// identity is what a process says about itself in its Lease.
type identity struct {
	// Its Scope is sorted.
	Options
	pool    string
	lease   string
	process string
}

func newIdentity(options Options, process string) (identity, error) {
	id := options.ID
	switch {
	case id == "":
		return identity{}, errors.New("the replica id is empty")
	case len(id) > maxIDLength:
		return identity{}, fmt.Errorf("the replica id is %d bytes long; the limit is %d", len(id), maxIDLength)
	case !utf8.ValidString(id) || strings.ContainsFunc(id, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }):
		return identity{}, fmt.Errorf("the replica id %q has a space or a character that cannot be printed", id)
	}
	options.Scope = slices.Compact(slices.Sorted(slices.Values(options.Scope)))
	pool := shortHash(append([]string{options.Revision}, options.Scope...)...)
	return identity{Options: options, pool: pool, lease: "pilot-status-" + readable(id) + "-" + shortHash(pool, id), process: process}, nil
}

func shortHash(parts ...string) string { return fmt.Sprintf("%012x", scramble(hash(parts...))>>16) }

// readable returns as much of an id as an object's name can hold.
func readable(id string) string {
	id = strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(strings.TrimPrefix(id, "pilot-status-")))
	return id[:min(len(id), validation.DNS1123LabelMaxLength)]
}

// renewed returns the Lease to store in place of stored, which is nil if there is none.
func (i identity) renewed(stored *coordinationv1.Lease, blind bool, notice string, now time.Time) *coordinationv1.Lease {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: i.lease}}
	if stored != nil {
		lease = stored.DeepCopy()
	}
	if !i.holds(lease) {
		lease.Spec.AcquireTime = new(metav1.NewMicroTime(now))
	}
	lease.OwnerReferences = i.Owners
	lease.Spec.HolderIdentity = new(i.ID)
	lease.Spec.LeaseDurationSeconds = new(int32(deadAfter / time.Second))
	lease.Spec.RenewTime = new(metav1.NewMicroTime(now))
	metav1.SetMetaDataLabel(&lease.ObjectMeta, poolLabel, i.pool)
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, revisionAnnotation, i.Revision)
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, scopeAnnotation, strings.Join(i.Scope, ","))
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, blindAnnotation, strconv.FormatBool(blind))
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, processAnnotation, i.process)
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, noticeAnnotation, notice)
	return lease
}

func (i identity) holds(lease *coordinationv1.Lease) bool {
	return lease != nil && lease.Annotations[processAnnotation] == i.process
}

func (i identity) lostToAnother(lease *coordinationv1.Lease) bool {
	return lease != nil && lease.Annotations[processAnnotation] != "" && !i.holds(lease)
}

// overlaps reports whether the holder of a Lease may look after some of the same objects.
func (i identity) overlaps(lease *coordinationv1.Lease) bool {
	revision := lease.Annotations[revisionAnnotation]
	return (revision == i.Revision || revision == "" || i.Revision == "") &&
		(len(i.Scope) == 0 || slices.ContainsFunc(i.Scope, memberOf(lease).Watches))
}

// memberOf returns the replica that a Lease stands for. It has no ID if the Lease has no holder.
func memberOf(lease *coordinationv1.Lease) Member {
	member := Member{Blind: lease.Annotations[blindAnnotation] == "true"}
	if lease.Spec.HolderIdentity != nil {
		member.ID = *lease.Spec.HolderIdentity
	}
	if scope := lease.Annotations[scopeAnnotation]; scope != "" {
		member.Scope = strings.Split(scope, ",")
	}
	return member
}

func byID(a, b Member) int { return strings.Compare(a.ID, b.ID) }
