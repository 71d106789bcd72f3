package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/meta"
)

// The kinds of endpoint. Clients use the first.
const (
	brokerEndpoints     = 1
	controllerEndpoints = 2
)

// describeCluster names this broker as the controller, since any broker takes admin requests.
func (s *Server) describeCluster(c *call, request *kmsg.DescribeClusterRequest) {
	response, state := kmsg.NewPtrDescribeClusterResponse(), s.master.State()
	if request.EndpointType != brokerEndpoints {
		code := kerr.UnsupportedEndpointType
		if request.EndpointType == controllerEndpoints {
			code = kerr.MismatchedEndpointType
		}
		response.ErrorCode, response.ErrorMessage = explain(refuse(code, "this is a broker's endpoint"))
		c.reply(response)
		return
	}
	response.ClusterID, response.ControllerID = state.Cluster.String(), int32(s.config.Node)
	for _, broker := range state.Serving(meta.BrokerRole) {
		if at, found := c.addressOf(broker); found {
			response.Brokers = append(response.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: int32(broker.ID), Host: at.Host, Port: at.Port})
		}
	}
	if request.IncludeClusterAuthorizedOperations {
		response.ClusterAuthorizedOperations = s.clusterOperations(c)
	}
	c.reply(response)
}
