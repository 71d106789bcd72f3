package kafka

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/internal/meta"
)

// checkArchiveSource guards a topic's settings that go from before to after. The archiver connects
// wherever they say, with the operator's logins, so a source could be any topic, even one here.
func (s *Server) checkArchiveSource(c *call, before, after map[string]string) error {
	source := strings.TrimSpace(after[meta.ArchiveSourceSetting])
	if source == "" || source == strings.TrimSpace(before[meta.ArchiveSourceSetting]) || s.allows(c, kmsg.ACLOperationAlter, auth.Cluster()) {
		return nil
	}
	return refuse(kerr.ClusterAuthorizationFailed, "setting %s needs the right to alter the cluster", meta.ArchiveSourceSetting)
}
