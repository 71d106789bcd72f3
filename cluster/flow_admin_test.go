package cluster_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/admin"
	"github.com/sluice/sluice/internal/kafkawire"
)

func TestAnOperatorClonesAndResetsABarredGroup(t *testing.T) {
	s, master, b := newBrokers(t, 2)
	b[0].create("orders", 1)
	master.owner(orders).produce(orders, "poison")
	b[0].coordinator("billing").postCommit("billing", 1).committed()
	s.do(func(done func(error)) { master.Bar(cluster.Bar{Group: "billing"}, done) })
	s.pass(moment)

	must(master, (*admin.Session).Clone, admin.Clone{From: "billing", To: "audit"})
	require.EqualValues(t, 1, b[0].coordinator("audit").offsetOf("audit"))
	require.Equal(t, []admin.Move{{Topic: "orders", From: new(int64(1)), Records: -1}}, must(master, (*admin.Session).Reset, admin.Reset{Group: "billing"}))
	require.EqualValues(t, 1, master.lag("billing").Records)
}

func TestIngestionKeepsToAWriteRate(t *testing.T) {
	const rate, rounds = 10_000, 10
	s, master, b := newBrokers(t, 1)
	b[0].create("orders", 1)
	s.do(func(done func(error)) {
		master.SetRule(cluster.Rule{Name: "orders", Topic: "orders", WriteRate: new(int64(rate))}, nil, done)
	})
	s.pass(moment)
	target, began := must(master, (*admin.Session).Target, "orders"), s.world.Now()
	batch := kafkawire.Batch{Records: []kafkawire.Record{{Millis: -1, Value: []byte(strings.Repeat("x", rate))}}}.Encode()
	for range rounds {
		must(master, func(session *admin.Session, t *env.Task, batch *admin.Batch) (int64, error) {
			session.Append(t, target, 1, []*admin.Batch{batch})
			return batch.Base, batch.Err
		}, &admin.Batch{Bytes: batch})
	}
	require.InEpsilon(t, rounds*time.Second, s.world.Now()-began, 0.05)
}

func TestBrowsingATopicForListedGroupsIsRefusedAndNotEmpty(t *testing.T) {
	s, master, b := newBrokers(t, 1)
	b[0].create("orders", 1)
	master.owner(orders).produce(orders, "secret")
	s.do(func(done func(error)) {
		master.ChangeGate("orders", cluster.GateChange{Groups: &[]string{"billing"}}, done)
	})
	s.pass(moment)
	_, err := through(master, (*admin.Session).Browse, admin.Browse{Topic: "orders", Limit: 1})
	require.ErrorIs(t, err, admin.ErrDenied)
	require.ErrorContains(t, err, "sluice topic controls")
}

func TestAReaderShowsTheLimitedGroupThatItIsMistakenFor(t *testing.T) {
	s, master, b := newBrokers(t, 2)
	b[0].create("orders", 1)
	master.owner(orders).reread(orders)
	for _, group := range []string{"audit", "billing"} {
		b[0].coordinator(group).postCommit(group, 0).committed()
	}
	s.do(func(done func(error)) {
		master.SetRule(cluster.Rule{Name: "backfill", Group: "billing", ReadRate: new(int64(10_000))}, nil, done)
	})
	s.pass(time.Second)
	require.Equal(t, []string{"audit", "billing"}, must(master, (*admin.Session).Group, "audit").Readers[0].Groups)
}

func TestAReaderShowsItsLimitedGroupInATopicToWhichThatHasNotCommitted(t *testing.T) {
	s, master, b := newBrokers(t, 1)
	b[0].create("orders", 1)
	b[0].create("clicks", 1)
	b[0].reread(place{"clicks", 0})
	b[0].coordinator("billing").postCommit("billing", 0).committed()
	s.do(func(done func(error)) {
		master.SetRule(cluster.Rule{Name: "backfill", Group: "billing", ReadRate: new(int64(10_000))}, nil, done)
	})
	s.pass(time.Second)
	require.Equal(t, []string{"billing"}, must(master, (*admin.Session).Consumers, "clicks").Readers[0].Groups)
}
