package group

import (
	"slices"

	"github.com/sluice/sluice/core/internal/group/assign"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wire"
)

// consumerRoster is a group of the consumer protocol as it is stored. It is always whole, so
// that no record that is lost can leave a partition with two holders.
type consumerRoster struct {
	epoch   Generation
	forced  meta.RebalanceSerial
	members []*subscriber
}

// resume cannot know whether the tier has the roster too, so it counts as a change that is synced.
func (k *consumer) resume(r consumerRoster) {
	k.epoch, k.group.forced = r.epoch, r.forced
	k.written = k.change()
	k.synced = k.written
	for _, m := range r.members {
		m.stepped, m.subscribed = k.synced, k.synced
		k.add(m)
	}
	if len(k.list) > 0 {
		k.replan()
	}
}

func putConsumers(w *wire.Writer, r consumerRoster) {
	wire.Put(w, r.epoch)
	wire.Put(w, r.forced)
	putList(w, r.members, putSubscriber)
}

func getConsumers(in *wire.Reader) consumerRoster {
	r := consumerRoster{epoch: wire.Get[Generation](in), forced: wire.Get[meta.RebalanceSerial](in), members: getList(in, getSubscriber)}
	expect(in, r.sound())
	return r
}

// sound reports whether a group can go on from the roster.
func (r consumerRoster) sound() bool {
	ids, instances, held := map[string]bool{"": true}, map[string]bool{}, map[meta.Key]bool{}
	for _, m := range r.members {
		if ids[m.ID] || instances[m.Instance] || m.epoch <= 0 || m.previous < 0 || m.assignor != "" && assign.Named(m.assignor) == nil {
			return false
		}
		ids[m.ID], instances[m.Instance] = true, m.Instance != ""
		for _, key := range slices.Concat(m.assigned, m.revoking) {
			if held[key] {
				return false
			}
			held[key] = true
		}
	}
	return r.epoch > 0
}

func putSubscriber(w *wire.Writer, m *subscriber) {
	for _, text := range []string{m.ID, m.Instance, m.Principal, m.ClientID, m.Host, m.rack, m.assignor, m.pattern} {
		w.Text(text)
	}
	putList(w, m.topics, (*wire.Writer).Text)
	wire.Put(w, m.rebalanceTimeout.Milliseconds())
	wire.Put(w, m.epoch)
	wire.Put(w, m.previous)
	w.Bool(m.away)
	for _, keys := range [][]meta.Key{m.assigned, m.revoking, m.target} {
		putRuns(w, keys)
	}
}

func getSubscriber(in *wire.Reader) *subscriber {
	return &subscriber{
		Identity: Identity{ID: in.Text(), Instance: in.Text()},
		terms: terms{
			Reader: Reader{Principal: in.Text(), ClientID: in.Text(), Host: in.Text()},
			rack:   in.Text(), assignor: in.Text(), pattern: in.Text(), topics: getList(in, (*wire.Reader).Text), rebalanceTimeout: getTimeout(in),
		},
		epoch: wire.Get[Generation](in), previous: wire.Get[Generation](in), away: in.Bool(),
		assigned: getRuns(in), revoking: getRuns(in), target: getRuns(in),
	}
}

// putRuns names each topic once. It allocates nothing, since a large group has very many runs.
func putRuns(w *wire.Writer, keys []meta.Key) {
	runs := 0
	for rest := keys; len(rest) > 0; rest = rest[runLength(rest):] {
		runs++
	}
	wire.Put(w, runs)
	for rest := keys; len(rest) > 0; rest = rest[runLength(rest):] {
		w.Fixed(rest[0].Topic[:])
		putList(w, rest[:runLength(rest)], func(w *wire.Writer, key meta.Key) { wire.Put(w, key.Index) })
	}
}

func runLength(keys []meta.Key) (length int) {
	for length < len(keys) && keys[length].Topic == keys[0].Topic {
		length++
	}
	return length
}

func getRuns(in *wire.Reader) (keys []meta.Key) {
	for range in.Count() {
		var key meta.Key
		in.Fixed(key.Topic[:])
		for range in.Count() {
			key.Index = wire.Get[meta.Index](in)
			expect(in, key.Index >= 0)
			keys = append(keys, key)
		}
	}
	expect(in, ascending(keys, meta.Key.Compare))
	return keys
}
