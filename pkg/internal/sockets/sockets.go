// Package sockets connects an attempt's sockets to whoever started it. The attempt can ask for
// more than it began with, since it learns only as it runs how many addresses a name has, and it
// can have them closed when it is ended.
package sockets

import "context"

type key struct{}

// WithLimit returns a context whose attempts ask grant for further sockets. What it
// grants is held until the attempt ends.
func WithLimit(ctx context.Context, grant func(n int) bool) context.Context {
	return context.WithValue(ctx, key{}, grant)
}

// Take reports whether the attempt may open n more sockets. With no limit it may.
func Take(ctx context.Context, n int) bool {
	grant, limited := ctx.Value(key{}).(func(int) bool)
	return !limited || grant(n)
}
