// Package mesh is the model of who gets traffic. From objects alone it says which endpoints a
// service has, which of them istiod sends to sidecars and to ambient callers, where each member
// stands, and what that adds up to. It does no I/O, and any stage may ask it.
//
// A Mesh indexes services and entries by label, so a question costs what its answer holds:
//
//	m := mesh.New(groups, serviceEntries, services, entries...)
//	m.Of(entry)            // its group, and the services that select it
//	m.Member(key, entry)   // where it stands in one of them
//	m.View(key, pods)      // a service's members, counts and verdict
//
// The words: a routed service is a ServiceEntry or a Kubernetes Service. It selects entries by
// their labels, and istiod takes those that it does not drop for their address or ports. A taken
// entry is an endpoint if it has the role that the service asks for, and otherwise a standby.
package mesh
