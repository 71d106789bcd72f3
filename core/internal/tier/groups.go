package tier

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/s2"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/bell"
	"github.com/sluice/sluice/internal/meta"
)

// A copy of the consumer groups is this magic and then an S2 stream, which has checksums of its own,
// of their snapshot and the magic again. Without that, one that is cut short could look whole.
const (
	groupsMagic      = "SLG1"
	groupsBlockBytes = 64 << 10
	groupsTries      = 5
)

// ErrGroupsLost means that the tier's copy of the consumer groups is damaged or missing.
var ErrGroupsLost = errors.New("the tier's copy of the consumer groups is damaged or missing")

// Groups is a broker's consumer groups.
type Groups interface {
	Snapshot() []byte
}

// groups is the part of a Tier that keeps a copy of them.
type groups struct {
	source          Groups
	changed, saving bool
	saved           bell.Bell
}

// GroupsChanged has the groups uploaded again.
func (tier *Tier) GroupsChanged() { tier.changed = true }

func (tier *Tier) saveGroups(t *env.Task) (err error) {
	g := &tier.groups
	for g.saving {
		g.saved.Wait(t)
	}
	if !g.changed {
		return nil
	}
	g.changed, g.saving = false, true
	snapshot, data := g.source.Snapshot(), bytes.NewBufferString(groupsMagic)
	t.Work(tier.env.Workers, func() {
		w := s2.NewWriter(data, s2.WriterConcurrency(1), s2.WriterBlockSize(groupsBlockBytes))
		_, err = w.Write(append(snapshot, groupsMagic...))
		err = errors.Join(err, w.Close())
	})
	id := tier.newID()
	if err == nil {
		err = tier.put(t, meta.ObjectName{ID: id}, data.Bytes())
	}
	if err == nil {
		err = tier.propose(t, meta.Command{SaveGroups: &meta.SaveGroups{Node: tier.Node, ID: id}})
	}
	g.changed, g.saving = g.changed || err != nil, false
	g.saved.Ring(tier.env.Clock)
	return err
}

// LoadGroups gives the snapshot of this broker's groups that the tier has, or nil.
func (tier *Tier) LoadGroups(t *env.Task) (snapshot []byte, err error) {
	id, saved := tier.catalog().Groups[tier.Node]
	if !saved {
		return nil, nil
	}
	err = tier.Bucket.Persist(t, groupsTries, func() error {
		data, err := tier.Bucket.Get(t, meta.ObjectName{ID: id}.Key(), env.Range{})
		if err != nil {
			return err
		}
		stream, marked := bytes.CutPrefix(data, []byte(groupsMagic))
		t.Work(tier.env.Workers, func() {
			snapshot, err = io.ReadAll(s2.NewReader(bytes.NewReader(stream), s2.ReaderMaxBlockSize(groupsBlockBytes)))
		})
		var whole bool
		if snapshot, whole = bytes.CutSuffix(snapshot, []byte(groupsMagic)); err != nil || !marked || !whole {
			return ErrGroupsLost
		}
		return nil
	})
	if errors.Is(err, env.ErrNotFound) {
		err = ErrGroupsLost
	}
	if err != nil {
		return nil, fmt.Errorf("read the consumer groups from %s: %w", tier.Bucket.Name(), err)
	}
	return snapshot, nil
}
