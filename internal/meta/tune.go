package meta

import "fmt"

// Tune changes settings of one broker, or with no node of all. An empty value removes one.
type Tune struct {
	Node NodeID            `json:"node,omitempty"`
	Set  map[string]string `json:"set"`
}

// The names of those settings. The proposer checks their values.
const (
	FlushSetting        = "flush"
	MaxExposedSetting   = "max-exposed"
	TierIntervalSetting = "tier-interval"
	FenceShareSetting   = "fence-share"
)

func (s *State) tune(c Tune) error {
	settings := &s.Settings
	if c.Node != 0 {
		node := s.Broker(c.Node)
		if node == nil {
			return fmt.Errorf("%w: %d", ErrUnknownNode, c.Node)
		}
		settings = &node.Settings
	}
	*settings = Configure{Set: c.Set}.Applied(*settings)
	for _, name := range []string{FlushSetting, MaxExposedSetting, TierIntervalSetting, FenceShareSetting} {
		if (*settings)[name] == "" {
			delete(*settings, name)
		}
	}
	return nil
}

// Setting gives what the master has for a node, or nothing if its flag applies.
func (s *State) Setting(id NodeID, name string) string {
	if node := s.Broker(id); node != nil && node.Settings[name] != "" {
		return node.Settings[name]
	}
	return s.Settings[name]
}
