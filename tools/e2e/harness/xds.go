package harness

import (
	"bytes"
	"fmt"
	"net"
	"strconv"
	"strings"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/structpb"
)

// The types of xDS resources.
const (
	ClusterType  = "type.googleapis.com/envoy.config.cluster.v3.Cluster"
	EndpointType = "type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment"
)

// NodeID returns the id of a proxy with a role such as "sidecar" or "ztunnel".
func NodeID(role, namespace string) string {
	return fmt.Sprintf("%s~127.0.1.1~client.%[2]s~%[2]s.svc.cluster.local", role, namespace)
}

// DialADS connects to istiod for a proxy of this namespace, and returns the node for its first request.
func (e *Env) DialADS(istiod *Istiod, role string) (discoveryv3.AggregatedDiscoveryServiceClient, *corev3.Node) {
	e.T.Helper()
	conn, err := grpc.NewClient(istiod.XDSAddr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	Must(e.T, err)
	e.T.Cleanup(func() { _ = conn.Close() })
	return discoveryv3.NewAggregatedDiscoveryServiceClient(conn), &corev3.Node{
		Id:       NodeID(role, e.Namespace),
		Metadata: &structpb.Struct{Fields: map[string]*structpb.Value{"NAMESPACE": structpb.NewStringValue(e.Namespace)}},
	}
}

// FollowEndpoints follows port 80 of a host as a sidecar does: by the endpoints within its cluster, such as
// a DNS name, until the cluster refers to EDS. It calls got with each set of endpoints, as address:port,
// and at last with the error that ended the stream.
func (e *Env) FollowEndpoints(istiod *Istiod, host string, got func(endpoints []string, err error)) {
	e.T.Helper()
	client, node := e.DialADS(istiod, "sidecar")
	stream, err := client.StreamAggregatedResources(e.T.Context())
	Must(e.T, err)
	go func() { got(nil, followCluster(stream, node, "outbound|80||"+host, got)) }()
}

func followCluster(stream discoveryv3.AggregatedDiscoveryService_StreamAggregatedResourcesClient, node *corev3.Node, name string, got func([]string, error)) error {
	requests := map[string]*discoveryv3.DiscoveryRequest{ClusterType: {Node: node, TypeUrl: ClusterType}}
	due := []string{ClusterType}
	for {
		for _, typeURL := range due {
			if err := stream.Send(requests[typeURL]); err != nil {
				return err
			}
		}
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		ack := requests[response.GetTypeUrl()]
		ack.VersionInfo, ack.ResponseNonce = response.GetVersionInfo(), response.GetNonce()
		due = []string{response.GetTypeUrl()}
		for _, resource := range response.GetResources() {
			message, err := resource.UnmarshalNew()
			if err != nil {
				return err
			}
			switch m := message.(type) {
			case *endpointv3.ClusterLoadAssignment:
				got(addressesOf(m), nil)
			case *clusterv3.Cluster:
				switch {
				case m.GetName() != name:
				case m.GetType() != clusterv3.Cluster_EDS:
					got(addressesOf(m.GetLoadAssignment()), nil)
				case requests[EndpointType] == nil:
					requests[EndpointType] = &discoveryv3.DiscoveryRequest{TypeUrl: EndpointType, ResourceNames: []string{name}}
					due = append(due, EndpointType)
				}
			}
		}
	}
}

func addressesOf(assignment *endpointv3.ClusterLoadAssignment) (addresses []string) {
	for _, locality := range assignment.GetEndpoints() {
		for _, endpoint := range locality.GetLbEndpoints() {
			at := endpoint.GetEndpoint().GetAddress().GetSocketAddress()
			addresses = append(addresses, net.JoinHostPort(at.GetAddress(), strconv.Itoa(int(at.GetPortValue()))))
		}
	}
	return addresses
}

// FollowWorkloads follows a host as ztunnel does. It calls got with each set of the names of its
// entries, and at last with the error that ended the stream.
func (e *Env) FollowWorkloads(istiod *Istiod, host string, got func(entries []string, err error)) {
	e.T.Helper()
	client, node := e.DialADS(istiod, "ztunnel")
	stream, err := client.DeltaAggregatedResources(e.T.Context())
	Must(e.T, err)
	request := &discoveryv3.DeltaDiscoveryRequest{Node: node, TypeUrl: "type.googleapis.com/istio.workload.Address"}
	go func() {
		for members := map[string]bool{}; stream.Send(request) == nil; {
			response, err := stream.Recv()
			request.ResponseNonce = response.GetNonce()
			for _, resource := range response.GetResources() {
				// The message's type is in no module that we may import, but it lists its services as text.
				members[resource.GetName()] = bytes.Contains(resource.GetResource().GetValue(), []byte(e.Namespace+"/"+host))
			}
			for _, name := range response.GetRemovedResources() {
				delete(members, name)
			}
			var entries []string
			for id, member := range members {
				if _, name, isEntry := strings.Cut(id, "/WorkloadEntry/"+e.Namespace+"/"); isEntry && member {
					entries = append(entries, name)
				}
			}
			got(entries, err)
			if err != nil {
				return
			}
		}
	}()
}
