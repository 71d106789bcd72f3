package setting

import (
	"errors"
	"fmt"

	"github.com/sluice/sluice/core/flush"
)

// Offer is what a broker has that a topic's settings may ask for.
type Offer struct {
	Policies   flush.Catalog
	RemoteTier bool
}

// CheckNew parses the settings of a topic that is about to be created.
func CheckNew(config map[string]string, offer Offer) (*Topic, error) {
	topic, err := Parse(config)
	if err != nil {
		return nil, err
	}
	if err := checkView(topic, config); err != nil {
		return nil, err
	}
	if topic.Stores == 0 && (topic.Policy != "" || topic.BufferBytes != 0 || topic.Cap != "") {
		return nil, fmt.Errorf("flush.policy, buffer.bytes and max.exposed apply to a topic's own stores: " +
			"create the topic with stores=1 or more")
	}
	if topic.NeedsTier() && !offer.RemoteTier {
		return nil, errors.New("the level tier needs a second copy, and the default tier lies on the broker's own disk: start it with --tier")
	}
	if topic.Reopens && !offer.RemoteTier {
		return nil, errors.New("a partition can reopen elsewhere only from a tier that every broker reaches: start them with --tier")
	}
	if topic.Policy != "" {
		if _, err := offer.Policies.Parse(topic.Policy); err != nil {
			return nil, fmt.Errorf("flush.policy: %w", err)
		}
	}
	return topic, nil
}

// CheckChange reports why a topic's settings may not go from before to after.
func CheckChange(before, after map[string]string, offer Offer) error {
	changed, err := CheckNew(after, offer)
	if err != nil {
		return err
	}
	switch current, _ := Parse(before); {
	case changed.Stores != current.Stores:
		return fmt.Errorf("stores: it is fixed when the topic is created, and is %d", current.Stores)
	case changed.ViewOf != current.ViewOf || changed.ViewFilter != current.ViewFilter:
		return errors.New("view.of and view.filter are fixed when a view is created, since the right to it is the right to those records: make another view")
	case changed.Archived && (!current.Archived || changed.ArchiveTopic != current.ArchiveTopic):
		return errors.New("which topic is archived is fixed when the archive is created")
	}
	return nil
}
