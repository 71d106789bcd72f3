package cluster

import (
	"fmt"

	"github.com/sluice/sluice/cluster/internal/master"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/inspection"
	"github.com/sluice/sluice/internal/meta"
)

// Inspect reads and checks a data directory that no node is using. It writes nothing.
func Inspect(e env.Env, disk env.Disk, done func(inspection.Directory, error)) {
	e.Tasks.Go(func(t *env.Task) { done(inspect(t, e, disk)) })
}

func inspect(t *env.Task, e env.Env, disk env.Disk) (found inspection.Directory, err error) {
	m := master.New(e, 0)
	if found.Stores, err = core.InspectStores(t, e, disk, m); err != nil {
		return found, err
	}
	if len(found.Stores) == 0 {
		return found, fmt.Errorf("%s is not a data directory: it has no store's files", disk.Name())
	}
	if found.Node = m.Home().Node(); m.Cluster() != (meta.ClusterID{}) {
		found.Cluster = m.Cluster().String()
	}
	state, err := m.Recorded()
	if err != nil || !m.IsMember() {
		return found, err
	}
	found.Metadata = &inspection.Metadata{Nodes: len(state.Brokers), Topics: len(state.Topics), Losses: len(state.Ledger), RemoteTier: state.Catalog.Remote}
	for _, store := range found.Stores {
		for i := range store.Partitions {
			p := &store.Partitions[i]
			if placement := state.Partition(p.Key); placement != nil {
				p.Topic, p.TierEnd = state.Topic(p.Key.Topic).Name, new(int64(placement.Tier.End))
			}
		}
	}
	return found, nil
}
