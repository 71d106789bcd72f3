package core_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/internal/units"
)

const slow = 50 * units.KiB

func TestALimitedGroupGetsItsRateAndItsNeighbourLosesNothing(t *testing.T) {
	s := newBacklog(newStory(t))
	neighbour := s.run("neighbour").commit("others").reread(patientFetch(0, orders))
	alone := neighbour.rate()
	require.Greater(t, alone, 10.0*slow)

	var members []*runner
	for i := range 3 {
		members = append(members, s.run(fmt.Sprint("member", i)).commit("billing").reread(patientFetch(0, orders)))
	}
	s.setRule(cluster.Rule{Name: "backfill", Group: "billing", ReadRate: new(int64(slow))})
	rates := s.rates(20*time.Second, append(members, neighbour)...)
	require.InEpsilon(t, slow, rates[0]+rates[1]+rates[2], 0.03)
	for _, rate := range rates[:3] {
		require.InEpsilon(t, slow/3, rate, 0.05, "members take turns")
	}
	require.InEpsilon(t, alone, rates[3], 0.01)
	require.Equal(t, "backfill: limited to 50 KiB/s", s.heldBy("member0"))
	require.Empty(t, s.heldBy("neighbour"))

	s.deleteRule("backfill")
	require.InEpsilon(t, alone, members[0].rate(), 0.05)
}

func TestBatchesFarAboveTheRateStillComeAndNoFetchOutlastsItsClient(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	s.fill(orders, 2)
	s.setRule(cluster.Rule{Name: "default", ReadRate: new(int64(4000))})
	strict := patientFetch(0, orders)
	strict.Version, strict.MaxWaitMillis = 10, 75
	kafkaGo, other := s.run("kafka-go").reread(strict), s.run("other").reread(patientFetch(0, orders))
	for _, rate := range s.rates(160*time.Second, kafkaGo, other) {
		require.InEpsilon(t, 4000, rate, 0.06, "a default is for each client")
	}
	require.InDelta(t, 80, kafkaGo.longest.Milliseconds(), 2)
	require.InDelta(t, 2000, other.longest.Milliseconds(), 10)
}

func TestALimitedTopicNeitherSlowsAnotherInTheSameFetchNorStarves(t *testing.T) {
	s := newBacklog(newStory(t))
	clicks := place{"clicks", 0}
	s.create(clicks.topic, 1)
	s.fill(clicks, 1)
	r := s.run("both").reread(patientFetch(0, orders))
	free := r.rate()
	r.peer.Close()
	s.setRule(cluster.Rule{Name: "clicks", Topic: clicks.topic, ReadRate: new(int64(slow))})
	require.InEpsilon(t, free+slow, s.run("both").reread(patientFetch(0, orders, clicks)).rate(), 0.02)
}

func TestEachLimitComesFromTheMostSpecificRuleThatSetsIt(t *testing.T) {
	s := newBacklog(newStory(t))
	r := s.run("app").commit("billing").reread(patientFetch(0, orders))
	for i, rule := range []cluster.Rule{{}, {Topic: orders.topic}, {ClientID: "app"}, {ClientID: "app", Topic: orders.topic}, {Principal: "User:ANONYMOUS"}, {Group: "billing"}} {
		rule.Name, rule.ReadRate = fmt.Sprint("rule", i), new(int64((i+1)*slow/2))
		s.setRule(rule)
		require.InEpsilon(t, *rule.ReadRate, r.rate(), 0.06, "%+v", rule)
	}
	s.setRule(cluster.Rule{Name: "other", Group: "billing", ClientID: "other", ReadRate: new(int64(1))})
	s.setRule(cluster.Rule{Name: "pause", Group: "billing", ClientID: "app", PauseMillis: new(int64(1))})
	require.InEpsilon(t, 3*slow, r.rate(), 0.06)
	s.setRule(cluster.Rule{Name: "exempt", Group: "billing", Topic: orders.topic, ReadRate: new(int64(cluster.Unlimited))})
	require.Greater(t, r.rate(), 10.0*slow)
}

func TestARateAppliesOnlyAboveItsLag(t *testing.T) {
	s := newBacklog(newStory(t))
	s.setRule(cluster.Rule{Name: "behind", ReadRate: new(int64(slow)), AboveLag: 4})
	s.setRule(cluster.Rule{Name: "far-behind", ReadRate: new(int64(0)), AboveLag: 8})
	var readers []*runner
	for _, lag := range []int64{4, 5, 9} {
		readers = append(readers, s.run(fmt.Sprint("lag", lag)).reread(patientFetch(10-lag, orders)))
	}
	rates := s.rates(10*time.Second, readers...)
	require.Greater(t, rates[0], 5.0*slow)
	require.InEpsilon(t, slow, rates[1], 0.05)
	require.Zero(t, rates[2])
	require.Equal(t, "far-behind: reading is paused while more than 8 records behind", s.heldBy("lag9"))
}

func TestARuleKeepsToItsWindowAndOutlastsARestart(t *testing.T) {
	s := newBacklog(newStory(t))
	now := s.process.Env.Clock.Wall().UTC()
	// In this zone it is now 23:58.
	zone := time.FixedZone("Test/Zone", (23*60+58)*60-int(now.Sub(now.Truncate(24*time.Hour)).Seconds()))
	night := cluster.Rule{Name: "night", ReadRate: new(int64(0)), Zone: zone.String(), During: []cluster.Window{{From: 23*60 + 59, To: 1}}}
	s.do(func(done func(error)) { s.node.SetRule(night, zone, done) })
	s.restart()
	for _, open := range []bool{true, false, false, true} {
		require.Equal(t, open, len(s.fetch(orders, 0).RecordBatches) > 0, "at %s", s.process.Env.Clock.Wall().In(zone))
		s.pass(time.Minute)
	}
}

func TestTopicsAndViewsHavePausesOfTheirOwn(t *testing.T) {
	s := newBacklog(newStory(t))
	s.create("all", -1, "view.of=orders", "view.filter=true")
	s.setRule(cluster.Rule{Name: "pace", PauseMillis: new(int64(250)), ViewPauseMillis: new(int64(5000))})
	topic, view := s.run("topic").reread(patientFetch(0, orders)), s.run("view").reread(patientFetch(0, place{"all", 0}))
	s.pass(moment)
	topicReply, viewReply := topic.bytes, view.bytes
	s.rates(20*time.Second, topic, view)
	require.InDelta(t, 80, topic.bytes/topicReply, 1)
	require.Equal(t, 4, view.bytes/viewReply)
	require.Equal(t, "pace: pausing for 5s between fetches", s.heldBy("view"))
}

func TestAConsumerThatSpinsIsBackedOffUntilThereAreRecords(t *testing.T) {
	s := newBacklog(newStory(t))
	s.setRule(cluster.Rule{Name: "idle", Backoff: []cluster.Backoff{{Empty: 3, PauseMillis: 200}, {Empty: 8, PauseMillis: 1000}}})
	spinning := fetchRequest(10, orders)
	spinning.MinBytes = 0
	r := s.run("spinner").reread(spinning)
	s.pass(1100 * time.Millisecond)
	require.Equal(t, 8, r.replies)
	s.rates(10*time.Second, r)
	require.Equal(t, 10, r.replies)
	require.Equal(t, "idle: backing off for 1s after 8 empty fetches", s.heldBy("spinner"))

	s.produce(orders, acksAll, "news")
	s.rates(2*time.Second, r)
	require.Greater(t, r.replies, 40)
}

func TestARuleMovesItsReadersToTheCacheDirectory(t *testing.T) {
	s := newStory(t, withRemoteTier, withCache, func(s *story) { s.config.ColdLagBytes = units.TiB })
	s.create(orders.topic, 1)
	values := s.fill(orders, 30)
	s.restart()
	cached := func() (bytes int64) {
		require.Equal(t, values, s.readAll(orders))
		s.pass(time.Second)
		return s.cache.Stats().BytesWritten
	}
	require.Zero(t, cached())
	s.setRule(cluster.Rule{Name: "ssd", Topic: orders.topic, ColdLagBytes: new(int64(segmentBytes))})
	require.Greater(t, cached(), int64(segmentBytes))
}

// write keeps one request in flight, and waits out the throttle time as the Java client does.
func (r *runner) write(request *kmsg.ProduceRequest) *runner {
	then(r, request, func(response *kmsg.ProduceResponse) {
		r.story.expect(nil, response.Topics[0].Partitions[0].ErrorCode)
		r.bytes += len(request.Topics[0].Partitions[0].Records)
		r.story.world.After(turnaround+time.Duration(response.ThrottleMillis)*time.Millisecond, func() { r.write(request) })
	})
	return r
}

func TestAProducerGetsItsRateWithinItsTimeout(t *testing.T) {
	for _, rate := range []int64{slow, 500} {
		s := newStory(t)
		s.create(orders.topic, 1)
		s.setRule(cluster.Rule{Name: "shipper", ClientID: "shipper", WriteRate: &rate})
		request := produceRequest(orders, 1, s.batch(bulk(0)[:4000]).Encode())
		request.TimeoutMillis = 6000
		r := s.run("shipper").write(request)
		require.InEpsilon(t, rate, s.rates(time.Duration(200_000/rate+10)*time.Second, r)[0], 0.04)
		require.Less(t, r.longest, 3*time.Second+moment)
		require.False(t, s.offer(orders, 1, s.batch(bulk(0))).waits())
	}
}

func TestAProducerThatWantsNoAcksWaitsInItsOwnSocket(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	s.setRule(cluster.Rule{Name: "orders", Topic: orders.topic, WriteRate: new(int64(32_000))})
	r := s.run("flood")
	for n := range 100 {
		r.post(produceRequest(orders, 0, s.batch(bulk(n)).Encode()))
	}
	s.pass(30 * time.Second)
	require.InDelta(t, 40, s.lookUp(orders, latest).Offset, 11)
	require.Zero(t, s.world.Network().Stats().FrameBytes)

	s.deleteRule("orders")
	s.pass(time.Second)
	require.EqualValues(t, 100, s.lookUp(orders, latest).Offset)
}

func TestAStopSendsTheAcksThatARateDelays(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	s.setRule(cluster.Rule{Name: "default", WriteRate: new(int64(100))})
	request := produceRequest(orders, acksAll, s.batch(bulk(0)).Encode())
	request.TimeoutMillis = 30_000
	delayed := s.send(request)
	require.True(t, delayed.waits())
	s.stop()
	delayed.acked()
}

func TestABarStopsAGroupThatIsReadingAndOnlyThat(t *testing.T) {
	s := newBacklog(newStory(t))
	barred, other := s.run("barred").commit("billing").reread(patientFetch(0, orders)), s.run("other").commit("audit").reread(patientFetch(0, orders))
	bar := cluster.Bar{Group: "billing", Topic: orders.topic}
	s.do(func(done func(error)) { s.node.Bar(bar, done) })
	s.pass(moment)
	require.ErrorIs(t, barred.err, kerr.TopicAuthorizationFailed)
	require.Positive(t, other.rate())
	require.Equal(t, `: group "billing" is barred from the topic`, s.heldBy("barred"))

	s.restart()
	s.pass(5 * time.Minute)
	require.Zero(t, s.run("barred").reread(patientFetch(0, orders)).rate(), "it is known before its next commit")
	require.Zero(t, s.run("newcomer").commit("billing").reread(patientFetch(0, orders)).rate(), "a refused commit makes it known")
	s.pass(11 * time.Minute)
	require.Zero(t, s.run("newcomer").reread(patientFetch(0, orders)).rate())
	require.Positive(t, s.run("barred").reread(patientFetch(0, orders)).rate(), "it has long stopped committing to the group")

	s.do(func(done func(error)) { s.node.Unbar(bar, done) })
	require.Positive(t, s.run("newcomer").reread(patientFetch(0, orders)).rate())
	require.Empty(t, s.node.Controls().Members)
}

func TestATopicForListedGroupsKeepsAStrangerWaitingBeforeItRefuses(t *testing.T) {
	s := newBacklog(newStory(t))
	s.changeGate(orders.topic, cluster.GateChange{Groups: &[]string{"billing"}})
	late, stranger := s.run("late").reread(patientFetch(0, orders)), s.run("stranger").commit("audit").reread(patientFetch(0, orders))
	require.Equal(t, []float64{0, 0}, s.rates(5*time.Second, late, stranger))
	require.NoError(t, stranger.err)

	s.run("late").commit("billing")
	require.Positive(t, late.rate())
	require.NoError(t, late.err)
	require.ErrorIs(t, stranger.err, kerr.TopicAuthorizationFailed)
	require.Zero(t, stranger.bytes)
}

func TestATopicIsClosedToEachSideApartAndItsViewIsNot(t *testing.T) {
	s := newBacklog(newStory(t))
	s.create("all", -1, "view.of=orders", "view.filter=true")
	s.changeGate(orders.topic, cluster.GateChange{NoPublishing: new(true)})
	refused := s.offer(orders, acksAll, s.batch("refused")).receipt()
	s.expect(kerr.TopicAuthorizationFailed, refused.ErrorCode)
	require.Equal(t, "the topic is closed to publishing", *refused.ErrorMessage)
	require.Len(t, s.readAll(orders), 10)

	s.changeGate(orders.topic, cluster.GateChange{NoPublishing: new(false), NoSubscribing: new(true)})
	s.produce(orders, acksAll, "taken")
	s.expect(kerr.TopicAuthorizationFailed, s.fetch(orders, 0).ErrorCode)
	require.Len(t, s.readAll(place{"all", 0}), 11)
}

func TestTheTableOfReadersFollowsAnIdleSessionAndIsBounded(t *testing.T) {
	s := newBacklog(newStory(t))
	size := len(s.fetch(orders, 7).RecordBatches)
	request := patientFetch(10, orders)
	request.SessionEpoch = 0
	request.SessionID, request.Topics = ask[*kmsg.FetchResponse](s.client, request).SessionID, nil
	for request.MaxWaitMillis = 30_000; request.SessionEpoch < 20; ask[*kmsg.FetchResponse](s.client, request) {
		request.SessionEpoch++
	}
	readers := s.node.Readers()
	require.Len(t, readers, 1)
	require.Equal(t, []any{"client", "orders", int64(10), int64(size)}, []any{readers[0].Host, readers[0].Topic, int64(readers[0].Positions[0].Offset), readers[0].Bytes})
	s.pass(6 * time.Minute)
	require.Empty(t, s.node.Readers())

	r := s.run("")
	for i := range 500 {
		r.formatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID(fmt.Sprintf("%03d\xff%300s", i, "")))
		then(r, fetchRequest(10, orders), func(*kmsg.FetchResponse) {})
	}
	s.until(func() bool { return r.replies == 500 })
	readers = s.node.Readers()
	require.Less(t, len(readers), 100)
	require.Regexp(t, `^499\? {251}$`, readers[len(readers)-1].ClientID)
}

func TestABarStopsAMemberThatNeverHeedsItsCoordinator(t *testing.T) {
	s := newBacklog(newStory(t))
	r, joined := s.run("member"), false
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{orders.topic}}
	then(r, &kmsg.JoinGroupRequest{Version: 3, Group: "billing", SessionTimeoutMillis: 6000, RebalanceTimeoutMillis: 6000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}}}, func(*kmsg.JoinGroupResponse) { joined = true })
	s.until(func() bool { return joined })
	r.reread(patientFetch(0, orders))
	s.do(func(done func(error)) { s.node.Bar(cluster.Bar{Group: "billing"}, done) })
	s.pass(moment)
	require.ErrorIs(t, r.err, kerr.TopicAuthorizationFailed)

	s.pass(20 * time.Second)
	require.Zero(t, r.reread(patientFetch(0, orders)).rate(), "its session has ended, which it may not know")
	s.pass(10 * time.Second)
	require.Positive(t, r.reread(patientFetch(0, orders)).rate())
}

func TestTheLogNamesAGroupThatIsMistakenForALimitedOne(t *testing.T) {
	s := newBacklog(newStory(t))
	s.run("rdkafka").commit("billing").commit("audit")
	s.run("indexer").commit("search")
	s.setRule(cluster.Rule{Name: "backfill", Group: "billing", ReadRate: new(int64(slow))})
	s.pass(time.Minute)
	require.Equal(t, 1, strings.Count(s.log.String(), "cannot be told apart"))
	require.Contains(t, s.log.String(), "group=audit mistaken_for=billing principal=User:ANONYMOUS client_id=rdkafka")
}
