// Package setting defines the settings of a topic: their names, defaults and valid values.
package setting

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/meta"
)

// Level is how far a record has come. Each level implies the ones before it.
type Level uint8

// The levels. ByAcks is not a level itself: it leaves the choice to each produce request.
const (
	ByAcks Level = iota
	Memory
	Written
	Synced
	Tier
)

// Unlimited is the value of a retention that never ends.
const Unlimited = -1

// Retention is how much of a partition is kept. Either limit may be Unlimited.
type Retention struct{ Millis, Bytes int64 }

// Topic is a topic's settings, parsed.
type Topic struct {
	// Retention is for all of a partition, and Local for the part on the broker's own disk.
	Retention, Local Retention
	BatchBytesMax    int64
	// AppendTime has the broker stamp each batch. Otherwise the producer's timestamps must lie
	// within the two windows around the broker's clock.
	AppendTime            bool
	TimestampBeforeMillis int64
	TimestampAfterMillis  int64
	FlushRecords          int64
	FlushMillis           int64
	Durability            Level
	Visibility            Level
	// Reopens means that failover or failover.after lets it go on without its disk.
	Reopens bool
	// Archived makes it a read-only copy of a topic in another cluster.
	Archived     bool
	ArchiveTopic string
	// ViewOf names the base of a view.
	ViewOf, ViewFilter string
	// Stores is how many stores the topic has of its own. The fields after it are for those,
	// and are zero where the broker's own setting applies.
	Stores      int
	Policy      string
	BufferBytes int64
	Cap         string
}

// AckLevel is the level at which a batch sent with the given acks is acknowledged.
func (t *Topic) AckLevel(acks int16) Level {
	switch {
	case t.Durability == Tier:
		return Tier
	case t.FlushRecords == 1 || t.FlushMillis == 0:
		return Synced
	case t.Durability != ByAcks:
		return t.Durability
	case acks == -1:
		return Synced
	}
	return Written
}

// NeedsTier reports whether acks or consumers wait for a tier that is a second copy.
func (t *Topic) NeedsTier() bool { return t.Durability == Tier || t.Visibility == Tier }

// FlushInterval is how long a record may wait before a sync begins, if the topic limits that.
func (t *Topic) FlushInterval() (interval time.Duration, limited bool) {
	return time.Duration(t.FlushMillis) * time.Millisecond, t.FlushMillis < math.MaxInt32
}

// Parse reads the settings that differ from the defaults. If some are invalid it names the
// first, and the result has the default in their place.
func Parse(config map[string]string) (*Topic, error) {
	topic := defaults
	var first error
	for _, name := range slices.Sorted(maps.Keys(config)) {
		if err := set(&topic, name, config[name]); err != nil && first == nil {
			first = err
		}
	}
	return &topic, first
}

func set(topic *Topic, name, value string) error {
	definition, known := Lookup(name)
	if !known {
		return fmt.Errorf("%.80q is not a topic setting", name)
	}
	if len(value) > valueBytesMax && name != meta.ViewFilterSetting {
		return fmt.Errorf("%s: the value is longer than %d bytes", name, valueBytesMax)
	}
	if err := definition.set(topic, value); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
