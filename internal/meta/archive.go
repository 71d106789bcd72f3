package meta

import "cmp"

// The settings that make a topic an archive. Brokers have checked their values.
const (
	ArchiveSourceSetting = "archive.source"
	ArchiveTopicSetting  = "archive.topic"
)

// Archived reports whether the topic is a read-only copy of one in another cluster.
func (t *Topic) Archived() bool { return t.setting(ArchiveSourceSetting) != "" }

// ArchiveSource gives the other cluster's brokers, and the topic's name there.
func (t *Topic) ArchiveSource() (brokers, topic string) {
	return t.setting(ArchiveSourceSetting), cmp.Or(t.setting(ArchiveTopicSetting), t.Name)
}

// ArchiverOf is the node that copies a partition from its source, or zero. Each partition goes to
// the archiver that scores highest for it, so few change hands when one comes or goes.
func (s *State) ArchiverOf(key Key) (chosen NodeID) {
	if topic := s.Topic(key.Topic); topic == nil || !topic.Archived() {
		return 0
	}
	var highest uint64
	for _, node := range s.Brokers {
		score := (key.Topic.Serial()<<40 ^ uint64(key.Index)<<20 ^ uint64(node.ID)) * 0x9e3779b97f4a7c15
		if score = (score ^ score>>31) * 0xbf58476d1ce4e5b9; node.Serves(ArchiverRole) && !node.Stopping && score >= highest {
			chosen, highest = node.ID, score
		}
	}
	return chosen
}
