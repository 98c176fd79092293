package api

import "k8s.io/apimachinery/pkg/util/resourceversion"

// Older reports whether one resource version is known to come before another.
func Older(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order < 0
}
