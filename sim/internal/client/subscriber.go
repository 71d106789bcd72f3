package client

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
)

const balancedGroup = "balanced"

// passingBeatErrors leave a subscriber as it is. The last is for a group that a classic member has taken.
var passingBeatErrors = []*kerr.Error{kerr.NotCoordinator, kerr.CoordinatorNotAvailable, kerr.CoordinatorLoadInProgress,
	kerr.UnreleasedInstanceID, kerr.GroupIDNotFound}

// subscriber is a member under the consumer protocol. Its generation is its epoch. Like the Java
// client, it goes on reading while its heartbeats fail.
type subscriber struct {
	*member
	claim *check.Claim
	// assigned is what it was last told. It gives up the rest at releaseAt.
	assigned  []check.Share
	releaseAt time.Duration
	// After an error it is unsure, and says everything again. After a release it says what it owns.
	unsure, reports bool
	// picky has it subscribe to only some topics, and matches by a regular expression.
	picky, matches bool
	subscribed     []string
	topicIDs       map[string][16]byte
	lives          int
}

func newSubscriber(a *actor) *subscriber {
	m := &member{consumer: newConsumer(a), groupName: balancedGroup, group: a.useGroup(balancedGroup), session: a.mix.Node.GroupSession}
	if m.wait = min(m.wait, m.session/6); a.r.Chance(a.mix.Workload.Static) {
		m.instance = &a.name
	}
	return &subscriber{member: m, claim: a.history.Claimant(m.group, a.name), picky: a.r.Chance(0.3), matches: a.r.Chance(0.4)}
}

// run ends once the group has given out every partition, evenly if its assignor promises that.
func (s *subscriber) run() {
	for !s.balanced {
		if !s.beat() {
			s.backOff()
			continue
		}
		s.work()
		s.balanced = s.balanced || s.stopping && s.settled()
		s.wander()
	}
	s.depart(-1)
}

func (s *subscriber) settled() bool {
	var shares []check.Share
	for _, p := range s.partitions() {
		shares = append(shares, s.shareOf(p))
	}
	return s.history.Settled(s.group, shares, s.mix.Workload.Assignor != "range")
}

func (s *subscriber) beat() bool {
	request := s.request()
	if s.generation != 0 || request.MemberID != "" {
		s.stutter(request)
	}
	response, sent, ok := ask[*kmsg.ConsumerGroupHeartbeatResponse](s.actor, request)
	if s.unsure = !ok || response.ErrorCode != 0; !ok {
		return false
	}
	if code := response.ErrorCode; code == kerr.UnknownMemberID.Code || code == kerr.FencedMemberEpoch.Code {
		s.abandon()
		s.forgetRoutes()
		return false
	}
	if !s.expect(check.Owned, "a consumer's heartbeat", response.ErrorCode, passingBeatErrors...) {
		return false
	}
	s.id, s.generation, s.reports = *response.MemberID, response.MemberEpoch, false
	if response.Assignment != nil {
		s.take(response.Assignment.Topics)
	}
	s.history.Confirmed(s.group, s.claim, sent.sentAt, s.session, s.assigned)
	return true
}

func (s *subscriber) request() *kmsg.ConsumerGroupHeartbeatRequest {
	version := s.version(0, 1)
	if s.matches {
		version = 1
	}
	if s.id == "" && version == 1 {
		s.lives++
		s.id = fmt.Sprint(s.name, "-", s.lives)
	}
	request := &kmsg.ConsumerGroupHeartbeatRequest{Version: version, Group: s.groupName, MemberID: s.id, MemberEpoch: s.generation, RebalanceTimeoutMillis: -1}
	// In the calm it says everything, because a copy of an old request may have come late.
	topics, full := s.wanted(), s.unsure || s.generation == 0 || s.stopping
	if full || !slices.Equal(topics, s.subscribed) {
		if s.subscribed, request.SubscribedTopicNames = topics, topics; s.matches {
			request.SubscribedTopicNames, request.SubscribedTopicRegex = []string{}, new(s.pattern())
		}
	}
	if full {
		request.InstanceID, request.RebalanceTimeoutMillis = s.instance, int32(rebalanceTimeout.Milliseconds())
		request.ServerAssignor = &s.mix.Workload.Assignor
	}
	if full || s.reports {
		request.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		for _, share := range s.claim.Shares {
			request.Topics = append(request.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: share.Topic, Partitions: []int32{share.Index}})
		}
	}
	return request
}

func (s *subscriber) wanted() []string {
	names := []string{}
	for i, topic := range s.history.Topics {
		if !s.picky || s.stopping || i%2 == 0 {
			names = append(names, topic.Name)
		}
	}
	return names
}

func (s *subscriber) pattern() string {
	if s.picky && !s.stopping {
		return `topic\d*[02468]`
	}
	return `topic\d+`
}

// take sometimes dawdles over a revocation, and then often for longer than it has promised.
func (s *subscriber) take(topics []kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic) {
	var assigned []check.Share
	for _, topic := range topics {
		for _, index := range topic.Partitions {
			assigned = append(assigned, check.Share{Topic: topic.TopicID, Index: index})
		}
	}
	if !slices.Equal(assigned, s.assigned) && s.quirky() {
		s.releaseAt = s.world.Now() + s.r.Duration(time.Second, 3*rebalanceTimeout)
	}
	s.assigned = assigned
}

// work reads and commits once, and then gives up what it has been asked to.
func (s *subscriber) work() {
	s.assign(slices.DeleteFunc(s.partitions(), func(p *check.Partition) bool { return !slices.Contains(s.claim.Shares, s.shareOf(p)) }))
	if slices.ContainsFunc(s.cursors, func(at *cursor) bool { return at.offset < 0 }) {
		s.resume()
		// While one partition cannot be reached, the others are read again and again without a wait.
		s.sleep(s.r.Duration(10*time.Millisecond, 50*time.Millisecond))
	}
	s.poll()
	if s.commit(); s.id == "" {
		s.abandon()
	}
	if len(s.claim.Shares) > len(s.assigned) && s.world.Now() >= s.releaseAt {
		s.history.Released(s.claim, s.assigned)
		s.reports = true
	}
}

// shareOf has no topic until some broker has given its id.
func (s *subscriber) shareOf(p *check.Partition) check.Share {
	if _, known := s.topicIDs[p.Topic.Name]; !known {
		s.learnTopicID(p.Topic.Name)
	}
	return check.Share{Topic: s.topicIDs[p.Topic.Name], Index: p.Index}
}

func (s *subscriber) learnTopicID(name string) {
	response, _, ok := ask[*kmsg.MetadataResponse](s.actor, &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}})
	if ok && response.Topics[0].ErrorCode == 0 {
		if s.topicIDs == nil {
			s.topicIDs = map[string][16]byte{}
		}
		s.topicIDs[name] = response.Topics[0].TopicID
	}
}

func (s *subscriber) abandon() {
	s.history.Released(s.claim, nil)
	s.assigned, s.generation = nil, 0
	s.assign(nil)
}

// wander is a member that leaves, stops for a while, dies, or changes its mind.
func (s *subscriber) wander() {
	if s.stopping || !s.r.Chance(0.02+s.mix.Workload.Quirks/10) {
		return
	}
	if s.r.Chance(0.3) {
		s.picky = !s.picky
		return
	}
	if epoch := mix.OneOf[int32](s.r, -1, -2, 0); epoch < 0 {
		s.depart(epoch)
	}
	s.abandon()
	s.id = ""
	s.hangUp()
	if s.quirky() {
		s.toss(&kmsg.JoinGroupRequest{Version: 3, Group: s.groupName, ProtocolType: "sim", SessionTimeoutMillis: 1000,
			Protocols: []kmsg.JoinGroupRequestProtocol{{Name: protocol}}})
	}
	s.rest(s.r.Duration(100*time.Millisecond, 2*sessionTimeout))
}

func (s *subscriber) depart(epoch int32) {
	s.abandon()
	if s.id != "" {
		ask[*kmsg.ConsumerGroupHeartbeatResponse](s.actor, &kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: s.groupName, MemberID: s.id,
			MemberEpoch: epoch, InstanceID: s.instance, RebalanceTimeoutMillis: -1})
	}
}
