package history

import (
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/catalog"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

// shunnedFor is how long a node that did not answer is not asked again.
const shunnedFor = 10 * time.Second

var markFellBack = cover.New("history: a broker falls back on the tier")

// Peers carries a request to another node. An error means that no answer came in time.
type Peers interface {
	Call(node meta.NodeID, request []byte, done func(answer [][]byte, err error))
}

// Forwarder reads the tier through history nodes while there are any, and otherwise itself.
type Forwarder struct {
	*catalog.Reader
	env     env.Env
	state   *meta.State
	peers   Peers
	shunned map[meta.NodeID]env.Instant
}

// NewForwarder stands in front of a broker's own reader.
func NewForwarder(e env.Env, state *meta.State, own *catalog.Reader, peers Peers) *Forwarder {
	return &Forwarder{Reader: own, env: e, state: state, peers: peers, shunned: map[meta.NodeID]env.Instant{}}
}

// ask sends all of a partition's reads to one node, whose cache then serves its other readers too.
func (f *Forwarder) ask(t *env.Task, r request) (at catalog.Location, batches [][]byte, ok bool) {
	now := f.env.Clock.Now()
	nodes := slices.DeleteFunc(f.state.Serving(meta.HistoryRole), func(node *meta.Broker) bool { return now < f.shunned[node.ID] })
	if len(nodes) == 0 {
		return at, nil, false
	}
	node := nodes[(r.key.Topic.Serial()+uint64(r.key.Index))%uint64(len(nodes))].ID
	answer, err := env.Await(t, func(done func([][]byte, error)) { f.peers.Call(node, r.encode(), done) })
	if err != nil {
		f.shunned[node] = f.env.Clock.Now().Add(shunnedFor)
	} else if len(answer) > 0 {
		at.Row, ok = decodeRow(answer[0])
		batches = answer[1:]
	}
	if ok = ok && at.Key == r.key; !ok {
		markFellBack.Hit()
	}
	return at, batches, ok
}

// Find is that of catalog.Reader. A block that a history node has found names no object.
func (f *Forwarder) Find(t *env.Task, key meta.Key, bound catalog.Bound) (catalog.Location, bool, error) {
	if placement := f.state.Partition(key); placement != nil && bound.ReachedBy(placement.Tier.Totals) {
		if at, _, ok := f.ask(t, request{key: key, bound: bound}); ok {
			return at, true, nil
		}
	}
	return f.Reader.Find(t, key, bound)
}

// Load is that of catalog.Reader.
func (f *Forwarder) Load(t *env.Task, at catalog.Location) ([]batch.Batch, error) {
	if at.Object != (meta.ObjectName{}) {
		return f.Reader.Load(t, at)
	}
	bound := catalog.From(at.To.End - 1)
	sent, parts, ok := f.ask(t, request{load: true, key: at.Key, bound: bound})
	if ok && (sent.From != at.From || sent.To != at.To) {
		return nil, catalog.ErrMoved
	}
	batches := make([]batch.Batch, len(parts))
	if ok {
		t.Work(f.env.Workers, func() {
			for i, part := range parts {
				batches[i], ok = part, ok && batch.Batch(part).Intact()
			}
		})
	}
	if ok && len(batches) > 0 {
		return batches, nil
	}
	own, found, err := f.Reader.Find(t, at.Key, bound)
	switch {
	case err != nil:
		return nil, err
	case !found || own.From != at.From || own.To != at.To:
		f.shunAll()
		return nil, catalog.ErrMoved
	}
	return f.Reader.Load(t, own)
}

// shunAll has the next search made here, since the history node sees another catalog than this broker.
func (f *Forwarder) shunAll() {
	for _, node := range f.state.Serving(meta.HistoryRole) {
		f.shunned[node.ID] = f.env.Clock.Now().Add(time.Second)
	}
}
