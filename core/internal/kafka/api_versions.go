package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// apiVersions answers a version that is too new in the form of version 0, so that the client
// can read which ones there are and ask again.
func (s *Server) apiVersions(c *call, request *kmsg.ApiVersionsRequest) {
	response := kmsg.NewPtrApiVersionsResponse()
	listed := apis
	if request.Version > c.api.most {
		response.ErrorCode, listed, c.version = kerr.UnsupportedVersion.Code, []api{*c.api}, 0
	}
	for _, api := range listed {
		response.ApiKeys = append(response.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: int16(api.key), MinVersion: api.least, MaxVersion: api.most})
	}
	c.reply(response)
}
