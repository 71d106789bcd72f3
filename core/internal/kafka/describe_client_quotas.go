package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
)

// describeClientQuotas says that there are none: flow rules do not fit their shape. Kafka's tools
// ask, and kafka-python infers the broker's release from its being here.
func (s *Server) describeClientQuotas(c *call, _ *kmsg.DescribeClientQuotasRequest) {
	response := &kmsg.DescribeClientQuotasResponse{Entries: []kmsg.DescribeClientQuotasResponseEntry{}}
	if !s.allows(c, kmsg.ACLOperationDescribeConfigs, auth.Cluster()) {
		response.ErrorCode, response.ErrorMessage = explain(errClusterDenied)
		response.Entries = nil
	}
	c.reply(response)
}
