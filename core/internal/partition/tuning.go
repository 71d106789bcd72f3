package partition

import (
	"cmp"

	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/core/internal/store"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/meta"
)

// tuning is the settings of a topic's own store, or with nil of a shared one.
func (s *Set) tuning(own *topic) store.Tuning {
	tuning := store.Tuning{Cap: s.config.Cap, BufferBytes: s.config.BufferBytes}
	cluster := s.master.State()
	limit, err := s.config.Cap.With(cluster.Setting(s.config.Node, meta.MaxExposedSetting))
	if err == nil {
		tuning.Cap = limit
	}
	if own != nil {
		tuning.BufferBytes = cmp.Or(own.settings.BufferBytes, tuning.BufferBytes)
		tuning.Cap, err = tuning.Cap.With(own.settings.Cap)
		assert.NoError(err, "a parsed setting is valid")
	}
	if own != nil && own.settings.Policy != "" {
		if tuning.Policy, err = s.config.Policies.Parse(own.settings.Policy); err == nil {
			return tuning
		}
		s.env.Log.Warn("this broker lacks a topic's flush policy, so its own applies", "topic", own.record.Name, "cause", err)
	}
	if policy := cluster.Setting(s.config.Node, meta.FlushSetting); policy != "" {
		if tuning.Policy, err = s.config.Policies.Parse(policy); err == nil {
			return tuning
		}
		s.env.Log.Warn("this broker lacks the flush policy that is set on the master, so its own applies", "cause", err)
	}
	tuning.Policy, err = s.config.Policies.Parse(cmp.Or(s.config.Policy, flush.Default))
	assert.NoError(err, "the broker's policy was checked at the start")
	return tuning
}

func (l *log) tune() {
	tuning := l.set.tuning(l.own)
	if tuning.Cap != l.store.Tuning().Cap {
		// A reservation states the most that can be lost under it, so a new cap needs new ones.
		l.giveBack(func(*Partition) bool { return true })
	}
	l.store.Tune(tuning)
	l.schedule()
}
