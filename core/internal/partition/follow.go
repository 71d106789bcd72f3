package partition

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

// Why a partition that is open refuses.
var (
	ErrArchived = errors.New("the topic is an archive of one in another cluster, and is read-only until it is promoted")
	// ErrReadOnly and errWriteOnly last as long as the operator wants.
	ErrReadOnly  = errors.New("the broker has been set to read-only")
	errWriteOnly = errors.New("the broker has been set to write-only")
	errNoLease   = fmt.Errorf("%w: no master has answered lately, so it may have reopened elsewhere", source.ErrClosed)
)

var (
	markTakenAway = cover.New("partition: is closed because it has been placed anew")
	markNoLease   = cover.New("partition: refuses a write for want of a lease")
)

// changed follows the master.
func (s *Set) changed(id meta.TopicID) {
	if s.closed {
		return
	}
	if id == meta.Shared {
		s.followCluster()
		return
	}
	record := s.master.State().Topic(id)
	if record != nil && record.IsView() {
		return
	}
	if record == nil {
		s.forget(id)
	} else if t := s.byID[id]; t != nil || slices.ContainsFunc(record.Partitions, s.isPlacedHere) {
		t = s.topicOf(record)
		s.readSettings(t)
		s.closeMisplaced(t)
		s.openPlaced(record)
		for _, p := range t.partitions {
			if p != nil && p.placement.Tier.End > p.state.End || p != nil && t.archived {
				p.followTier()
			}
		}
	}
	for _, d := range s.directories {
		d.follow(id)
	}
}

func (s *Set) isPlacedHere(placement *meta.Partition) bool { return placement.Node == s.config.Node }

func (s *Set) followCluster() {
	state := s.master.State()
	if self := state.Broker(s.config.Node); self != nil {
		s.mode = self.Mode
	}
	tuned := [2]string{state.Setting(s.config.Node, meta.FlushSetting), state.Setting(s.config.Node, meta.MaxExposedSetting)}
	changed := tuned != s.tuned
	s.tuned = tuned
	for _, l := range s.logs {
		if changed {
			l.tune()
		}
		l.salvageSoon()
	}
	s.evacuateSoon()
}

// closeMisplaced closes the partitions that have had another owner or store since they were opened.
func (s *Set) closeMisplaced(t *topic) {
	var logs []*log
	misplaced := func(p *Partition) bool {
		return p != nil && p.topic == t && (p.placement.Store != p.log.store.ID() || p.placement.Current().Epoch != p.epoch)
	}
	for _, p := range t.partitions {
		if misplaced(p) && !slices.Contains(logs, p.log) {
			logs = append(logs, p.log)
		}
	}
	for _, l := range logs {
		for _, p := range l.remove(misplaced) {
			markTakenAway.Hit()
			if l.isStranded(p.Key) {
				l.stranded[p.Key] = &state{Totals: p.Totals}
			}
			p.close(source.ErrClosed)
		}
	}
}

// followTier shows what an archiver has added.
func (p *Partition) followTier() {
	p.adopt(p.placement.Tier)
	p.visible, p.next = p.state.End, max(p.next, p.state.End, p.placement.Start)
	p.upload.secured, p.upload.rolled = p.state.End, [2]meta.Offset{p.state.End, p.state.End}
	p.watchers.Notify(0)
}
