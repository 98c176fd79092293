package api

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Observe is the value of OptIn that asks for checks and no enforcement.
const Observe = "observe"

// maxSlips is the most letters by which a near miss differs.
const maxSlips = 2

// Settings returns the annotations that people write.
func Settings() []string {
	return []string{OptIn, Probe, StartupProbe, ServerName, Group, Discover, Drain, DrainUntil, DrainedBy, MinHealthy, Brake, RemoteSecret}
}

// MeantKey returns the annotation of which name is a near miss, or "" if it is none.
func MeantKey(name string) string {
	keys := Settings()
	if slices.Contains(keys, name) || name == RoleLabel {
		return ""
	}
	name = strings.ToLower(name)
	domain, word, _ := strings.Cut(name, "/")
	ourDomain := isNear(strings.TrimSuffix(domain, ".io"), "pilot-status", maxSlips)
	for _, key := range keys {
		_, keyWord, _ := strings.Cut(key, "/")
		inDomain := ourDomain || key == OptIn && strings.HasSuffix(domain, "istio.io")
		if isNear(name, key, maxSlips) || inDomain && isNear(word, keyWord, maxSlips) {
			return key
		}
	}
	return ""
}

// isNear reports whether so many letters, added, dropped or changed, turn a into b.
func isNear(a, b string, slips int) bool {
	if slips < 0 || len(a)-len(b) > slips || len(b)-len(a) > slips {
		return false
	}
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	return a == "" || b == "" || isNear(a[1:], b, slips-1) || isNear(a, b[1:], slips-1) || isNear(a[1:], b[1:], slips-1)
}

// CheckSpelling returns an error that suggests the right spelling if an annotation is a near
// miss of one of ours, or is a service's opt-in whose value means nothing.
func CheckSpelling(name, value string, onService bool) error {
	if meant := MeantKey(name); meant != "" {
		return fmt.Errorf("%s is not an annotation of pilot-status: did you mean %s?", name, meant)
	}
	if name != OptIn || !onService || isOptInValue(value) {
		return nil
	}
	advice := `write "true" or "observe"`
	for _, word := range []string{"true", "false", Observe} {
		if isNear(strings.ToLower(strings.TrimSpace(value)), word, maxSlips) {
			advice = fmt.Sprintf("did you mean %q?", word)
			break
		}
	}
	return fmt.Errorf("%s is %.40q, which is neither a boolean nor %q: %s", OptIn, value, Observe, advice)
}

func isOptInValue(value string) bool {
	_, err := strconv.ParseBool(value)
	return err == nil || IsWord(value, Observe)
}

// Typo returns the first error of CheckSpelling, by name, that leaves an object without a
// setting. A near miss beside the annotation that it resembles takes nothing away.
func Typo(object metav1.Object, isService bool) error {
	var first string
	var typo error
	annotations := object.GetAnnotations()
	for name, value := range annotations {
		err := CheckSpelling(name, value, isService)
		if err == nil || typo != nil && name > first {
			continue
		}
		if _, alsoRight := annotations[MeantKey(name)]; !alsoRight {
			first, typo = name, err
		}
	}
	return typo
}

// Misspells reports whether an object has a near miss of an annotation in its place.
func Misspells(object metav1.Object, key string) bool {
	annotations := object.GetAnnotations()
	if _, right := annotations[key]; right {
		return false
	}
	for name := range annotations {
		if MeantKey(name) == key {
			return true
		}
	}
	return false
}
