// Package gatewayapi stores the Gateway API's own status, for meshes whose istiod does not.
//
// The status of a class, a Gateway, a ListenerSet, a route or a BackendTLSPolicy is a pure
// function of cached objects. The package guarantees that:
//
//   - a change leads to evaluating only the objects whose status read what changed;
//   - only objects of our controllers and our revision are written, and in them only our
//     conditions and route parents, of which the stale ones are removed;
//   - status that says the same in another order is not written again;
//   - an object that cannot be read is never reported as missing;
//   - no Secret or ConfigMap data is kept, only whether it is usable;
//   - a storm of routes costs a Gateway few writes, and the last count lands promptly;
//   - an object that another writer keeps overwriting is left to that writer.
package gatewayapi
