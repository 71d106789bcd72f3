package meta

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/units"
)

// Every node holds the whole state, and every snapshot does. These bound what users can add to it.
const (
	PartitionsMax = 100_000
	// A view stores nothing, but its partitions are listed to clients and followed by brokers.
	viewsMax, viewPartitionsMax = 10_000, 2 * PartitionsMax
	// settingsBytesMax bounds the names and values of the settings of all topics and views.
	settingsBytesMax = 32 * units.MiB
	// ownStoresMax is how many stores topics can have of their own, for each data directory of the
	// cluster. Each takes two segments of the disk and keeps files open.
	ownStoresMax = 256
	nodesMax     = 1000
	usersMax     = 10_000
	ACLsMax      = 50_000
	rulesMax     = 1024
	// gatesMax bounds the topics that have a gate, and mentionsMax the groups that gates list, and the bars.
	gatesMax, mentionsMax = 4096, 4096
)

// ErrFull refuses a change that would pass one of those limits.
var ErrFull = errors.New("the cluster holds no more")

func (s *State) checkPartitionRoom(more int) error {
	room := PartitionsMax - s.partitions[0]
	for _, store := range s.Stores {
		room -= s.partitions[store.ID]
	}
	if more > room {
		return fmt.Errorf("%w: a cluster holds at most %d, and there is room for %d more", ErrPartitions, PartitionsMax, room)
	}
	return nil
}

func (s *State) checkViewRoom(more int) error {
	for _, view := range s.Views {
		more += len(view.Partitions)
	}
	if more > viewPartitionsMax {
		return fmt.Errorf("%w: the views of a cluster have at most %d between them", ErrPartitions, viewPartitionsMax)
	}
	return nil
}

func (s *State) checkStoreRoom(more int) error {
	room := 0
	for _, store := range s.Stores {
		if store.Shared() {
			room += ownStoresMax
		} else {
			room--
		}
	}
	if more > max(room, 0) {
		return fmt.Errorf("%w than %d stores of topics' own for each data directory: leave out the setting stores", ErrFull, ownStoresMax)
	}
	return nil
}

func (s *State) checkSettingsRoom(moreBytes int) error {
	if moreBytes > 0 && s.settingsBytes+moreBytes > settingsBytesMax {
		return fmt.Errorf("%w than %s of settings and filters: delete some topics or views", ErrFull, units.Bytes(settingsBytesMax))
	}
	return nil
}

func settingsBytes(config map[string]string) (bytes int) {
	for _, name := range slices.Sorted(maps.Keys(config)) {
		bytes += len(name) + len(config[name])
	}
	return bytes
}

func (s *State) checkNodeRoom() error {
	count := 0
	for _, node := range s.Brokers {
		if node.Presence != Removed {
			count++
		}
	}
	if count >= nodesMax {
		return fmt.Errorf("%w: the cluster has %d nodes, which is the most: remove one first", ErrNotNow, nodesMax)
	}
	return nil
}
