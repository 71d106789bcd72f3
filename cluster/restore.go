package cluster

import (
	"time"

	"github.com/sluice/sluice/cluster/internal/master"
	"github.com/sluice/sluice/cluster/internal/vault"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/bucket"
	"github.com/sluice/sluice/internal/meta"
)

// ErrJournalDamaged means that a bucket's latest metadata cannot be read. Restoration.Older
// settles for the latest that can.
var ErrJournalDamaged = vault.ErrDamaged

// Restoration describes how to make a node from a bucket.
type Restoration struct {
	Config Config
	Tier   env.Objects
	// Disk is the empty data directory to prepare.
	Disk env.Disk
	// Others are the node's other data directories, which must be empty too.
	Others []env.Disk
	Older  bool
}

// Restored is what a restore has found.
type Restored struct {
	Cluster    string `json:"cluster"`
	Generation int    `json:"generation"`
	// Journaled is the time of the metadata. Whatever came later is lost.
	Journaled  time.Time `json:"journaled"`
	Topics     int       `json:"topics"`
	Partitions int       `json:"partitions"`
}

// Restore prepares an empty data directory from a bucket, and fences the cluster that wrote it.
// It copies no records: a node that is started there serves them from the tier.
func Restore(e env.Env, r Restoration, done func(Restored, error)) {
	e.Tasks.Go(func(t *env.Task) { done(restore(t, e, r)) })
}

func restore(t *env.Task, e env.Env, r Restoration) (Restored, error) {
	if err := r.Config.Check(); err != nil {
		return Restored{}, err
	}
	for _, disk := range append([]env.Disk{r.Disk}, r.Others...) {
		if err := core.CheckUnused(t, disk); err != nil {
			return Restored{}, err
		}
	}
	loaded, err := vault.TakeOver(t, e, bucket.New(e, r.Tier), r.Older)
	if err != nil {
		return Restored{}, err
	}
	// A bucket that began as a default tier has been copied elsewhere, or it would not be restored from.
	loaded.State.Catalog.Remote = true
	m := master.New(e, r.Config.Node)
	if err := m.Inherit(loaded.State); err != nil {
		return Restored{}, err
	}
	journal, _, err := core.OpenMasterJournal(t, e, r.Config.Config, []env.Disk{r.Disk}, m)
	if err != nil {
		return Restored{}, err
	}
	restored := Restored{Cluster: loaded.State.Cluster.String(), Generation: loaded.State.Catalog.Generation,
		Journaled: loaded.Time.Time(), Topics: len(loaded.State.Topics)}
	for _, topic := range loaded.State.Topics {
		restored.Partitions += len(topic.Partitions)
	}
	return restored, journal.Close(t)
}

// ReadTier shows visit the selected records from a bucket alone, away from the loop, and changes
// nothing. A cluster may be running on the bucket meanwhile.
func ReadTier(e env.Env, tier env.Objects, selection core.Selection, visit func(core.Record) error, done func(error)) {
	e.Tasks.Go(func(t *env.Task) {
		b := bucket.New(e, tier)
		load := func() (*meta.State, error) {
			loaded, err := vault.Load(t, e, b, false)
			return loaded.State, err
		}
		done(core.ReadBucket(t, e, b, load, selection, visit))
	})
}
