package cluster

import (
	"time"

	"github.com/sluice/sluice/cluster/internal/link"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

const meterPeriod = 5 * time.Second

// meter turns the directories' counts of bytes into rates.
type meter struct {
	since   env.Instant
	arrived map[uint64]int64
	rates   map[uint64]int64
}

func (n *Node) directories() (list []link.Directory) {
	if n.broker == nil {
		return nil
	}
	m, now, arrived := &n.meter, n.env.Clock.Now(), map[uint64]int64{}
	elapsed := now.Sub(m.since)
	if elapsed >= meterPeriod {
		m.rates = map[uint64]int64{}
	}
	for _, d := range n.broker.Status().Directories {
		for _, store := range d.Stores {
			arrived[d.ID] += store.Arrived.Bytes
		}
		if elapsed >= meterPeriod {
			m.rates[d.ID] = max(0, int64(float64(arrived[d.ID]-m.arrived[d.ID])/elapsed.Seconds()))
		}
		list = append(list, link.Directory{ID: meta.StoreID(d.ID), BytesPerSecond: m.rates[d.ID], Failing: d.WriteFence != nil || d.ReadFence != nil})
	}
	if elapsed >= meterPeriod {
		m.since, m.arrived = now, arrived
	}
	return list
}
