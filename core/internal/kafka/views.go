package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/internal/meta"
)

var (
	// errViewStoresNothing has a code that no client retries, and does not name the base.
	errViewStoresNothing = refuse(kerr.PolicyViolation, "it is a view, which can only be read: write to its base topic, and delete records there")
	errViewPartitions    = refuse(kerr.InvalidPartitions, "a view has the partitions of its base: ask for -1")
)

// planView needs the right to read the base, or anyone who may create a topic could read any other.
func (s *Server) planView(c *call, create *meta.CreateTopic, baseName string) error {
	if !s.allows(c, kmsg.ACLOperationRead, auth.Topic(baseName)) {
		return refuse(kerr.TopicAuthorizationFailed, "making a view needs the right to read its base topic")
	}
	base := s.master.State().TopicNamed(baseName)
	switch {
	case base == nil:
		return refuse(kerr.InvalidConfig, "%s: there is no topic %.80q", meta.ViewOfSetting, baseName)
	case create.Partitions != useDefault && create.Partitions != len(base.Partitions):
		return errViewPartitions
	}
	create.Base, create.Partitions = base.ID, len(base.Partitions)
	return nil
}
