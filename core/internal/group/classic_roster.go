package group

import (
	"bytes"
	"time"

	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wire"
)

// roster is a generation of a classic group as it is stored: once when its members have
// joined, and again with their assignments. A rebalance that is being prepared is not stored;
// its members join again after a restart.
type roster struct {
	state        State
	generation   Generation
	protocolType string
	protocol     string
	leader       string
	members      []*member
	forced       meta.RebalanceSerial
}

func putRoster(w *wire.Writer, r roster) {
	wire.Put(w, r.state)
	wire.Put(w, r.generation)
	w.Text(r.protocolType)
	w.Text(r.protocol)
	w.Text(r.leader)
	putList(w, r.members, putMember)
	wire.Put(w, r.forced)
}

func getRoster(in *wire.Reader) roster {
	r := roster{
		state: wire.Get[State](in), generation: wire.Get[Generation](in),
		protocolType: in.Text(), protocol: in.Text(), leader: in.Text(), members: getList(in, getMember),
		forced: wire.Get[meta.RebalanceSerial](in),
	}
	expect(in, r.sound())
	return r
}

// sound reports whether a group can go on from the roster.
func (r roster) sound() bool {
	if r.generation <= 0 {
		return false
	}
	if len(r.members) == 0 {
		return r.state == Empty
	}
	var all members
	for _, m := range r.members {
		if m.ID == "" || all.byID[m.ID] != nil || all.byInstance[m.Instance] != nil {
			return false
		}
		all.add(m)
	}
	return (r.state == Stable || r.state == CompletingRebalance) && all.byID[r.leader] != nil && all.support(r.protocol)
}

func putMember(w *wire.Writer, m *member) {
	w.Text(m.ID)
	w.Text(m.Instance)
	w.Text(m.Principal)
	w.Text(m.ClientID)
	w.Text(m.ClientHost)
	wire.Put(w, m.SessionTimeout.Milliseconds())
	wire.Put(w, m.RebalanceTimeout.Milliseconds())
	putList(w, m.Protocols, func(w *wire.Writer, p Protocol) {
		w.Text(p.Name)
		w.Bytes(p.Metadata)
	})
	w.Bytes(m.assignment)
}

func getMember(in *wire.Reader) *member {
	m := &member{
		Identity: Identity{ID: in.Text(), Instance: in.Text()},
		Profile: Profile{
			Principal: in.Text(), ClientID: in.Text(), ClientHost: in.Text(), SessionTimeout: getTimeout(in), RebalanceTimeout: getTimeout(in),
			Protocols: getList(in, func(in *wire.Reader) Protocol {
				return Protocol{Name: in.Text(), Metadata: bytes.Clone(in.Bytes())}
			}),
		},
		assignment: bytes.Clone(in.Bytes()),
	}
	expect(in, len(m.Protocols) <= protocolsMax && len(m.Protocols) == len(distinct(m.Protocols)))
	return m
}

func getTimeout(in *wire.Reader) time.Duration {
	milliseconds := wire.Get[int32](in)
	expect(in, milliseconds > 0)
	return time.Duration(milliseconds) * time.Millisecond
}
