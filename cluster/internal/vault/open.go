package vault

import (
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/bell"
	"github.com/sluice/sluice/internal/bucket"
	"github.com/sluice/sluice/internal/meta"
)

// patience is how long a start waits for a tier that it has used before.
const patience = 3 * time.Second

// Start checks the bucket, and journals from then on. A remote tier must answer the first time it
// is given. Later a node starts without it, since an outage must not keep it down.
func (v *Vault) Start(t *env.Task) error {
	b, attached := v.config.Bucket, v.log.State().Catalog.Remote
	if attached && !v.config.Remote {
		return errors.New("this cluster keeps records in a remote tier: give it with --tier")
	}
	// What ends the start is its error, and is to be said only once.
	b.Hushed = true
	var ended bell.Bell
	var outcome *error
	v.env.Tasks.Go(func(t *env.Task) {
		outcome = new(b.Persist(t, triesMax, func() error { return v.open(t) }))
		ended.Ring(v.env.Clock)
		if err := *outcome; errors.Is(err, bucket.ErrUnfit) {
			v.fence(t, err)
		}
		v.run(t)
	})
	first := v.config.Remote && !attached
	if outcome == nil && first {
		ended.Wait(t)
	} else if outcome == nil {
		ended.WaitUpTo(t, v.env.Clock, patience)
	}
	switch {
	case outcome != nil && *outcome == nil:
	case outcome != nil && errors.Is(*outcome, bucket.ErrUnfit):
		return *outcome
	case outcome != nil && (first || errors.Is(*outcome, env.ErrRefused)):
		return fmt.Errorf("cannot use the tier %s: %w", b.Name(), *outcome)
	default:
		v.env.Log.Warn("the tier does not answer, so records stay on the local disks until it does", "tier", b.Name())
	}
	b.Hushed = false // Not after a failure, since the journal tries again until the node is closed.
	return nil
}

// open makes sure that the bucket is this cluster's, and finds where its journal ends.
func (v *Vault) open(t *env.Task) error {
	b, state := v.config.Bucket, v.log.State()
	if err := v.claim(t); err != nil {
		return err
	}
	places, err := list(t, b)
	if err != nil {
		return err
	}
	last := place{generation: state.Catalog.Generation}
	if len(places) > 0 && places[len(places)-1].generation >= last.generation {
		if last = places[len(places)-1]; last.generation > state.Catalog.Generation {
			return errRestored(b.Name())
		}
		found, err := read(t, v.env, b, last)
		if err == nil {
			err = v.checkOther(found)
		}
		if err != nil && !errors.Is(err, errDamaged) {
			return err
		}
	}
	for wait := time.Millisecond; v.err == nil && v.config.Remote && !state.Catalog.Remote; wait = min(2*wait, patience) {
		v.log.Propose(meta.Command{Attach: true})
		t.Sleep(v.env.Clock, wait)
	}
	v.next, v.opened = last.next(), true
	return nil
}

func (v *Vault) claim(t *env.Task) error {
	b, state := v.config.Bucket, v.log.State()
	used := state.Catalog.Remote || !v.config.Remote && len(state.Catalog.Chains) > 0
	if !used {
		return b.Claim(t, state.Cluster)
	}
	err := b.Check(t, state.Cluster)
	if errors.Is(err, env.ErrNotFound) {
		return fmt.Errorf("%w: this cluster keeps records in its tier, but %s has no %s: give the right one, mount it, "+
			"or copy the old one there first", bucket.ErrUnfit, b.Name(), bucket.IdentityKey)
	}
	return err
}
