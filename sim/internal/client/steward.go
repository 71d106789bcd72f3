package client

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	port "github.com/sluice/sluice/internal/admin"
	"github.com/sluice/sluice/internal/mark"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
	"github.com/sluice/sluice/sim/world"
)

const (
	// steersMax keeps the groups that failures leave behind within the groups' memory.
	steersMax = 5
	// errandMax ends the wait for a node that has crashed.
	errandMax = 45 * time.Second
)

// steward does through any node what an admin port does: it resets and clones groups, stores records,
// and looks at everything. What it is told it checks over the Kafka protocol.
type steward struct {
	*actor
	steers int
}

func beSteward(a *actor) {
	s := &steward{actor: a}
	for s.rest(s.r.Duration(0, s.mix.Storm/8)); !s.stopping; s.rest(s.r.Duration(10*time.Millisecond, s.mix.Storm/8)) {
		partitions := s.partitions()
		if len(partitions) == 0 {
			continue
		}
		switch p := mix.OneOf(s.r, partitions...); {
		case s.steers < steersMax && s.r.Chance(0.3):
			s.steer(p)
		case s.r.Chance(0.2):
			s.look(p)
		default:
			for left := s.r.Size(1, 12); left > 0 && !s.stopping; left-- {
				s.ingest(p)
			}
		}
	}
}

// errand runs work on a node. After errUnanswered that may have done anything, and may yet.
func errand[T any](s *steward, what string, work func(*env.Task, *port.Session) (T, error)) (none T, _ error) {
	node := s.Port(s.r)
	if node == nil {
		return none, errUnanswered
	}
	var answer T
	var err error
	var ended bool
	end := func(outcome error) {
		err, ended = outcome, true
		s.world.After(0, s.rouse)
	}
	s.logInAt(node, func(who core.Principal, refusal error) {
		if refusal != nil {
			end(refusal)
			return
		}
		node.As(who, func(t *env.Task, session *port.Session) {
			answer, err = work(t, session)
			end(err)
		})
	})
	if !s.until(errandMax, func() bool { return ended }) {
		return none, errUnanswered
	}
	s.world.Tracef(s.name, "%s: %v", what, err)
	return answer, err
}

func (s *steward) logInAt(node *cluster.Node, done func(core.Principal, error)) {
	if s.guarded() {
		node.CheckPassword(mix.Administrator, mix.AdministratorPassword, s.name, done)
		return
	}
	who, _ := node.Identify("", s.name)
	done(who, nil)
}

func (s *steward) position() mark.Position {
	now := world.Epoch().Add(s.world.Now()).UnixMilli()
	return mix.OneOf(s.r, mark.Position{}, mark.Position{Kind: mark.BeforeEnd}, mark.Position{Kind: mark.BeforeEnd, Number: s.r.Int64N(100)},
		mark.Position{Kind: mark.AtTime, Number: now - s.r.Int64N(20_000)})
}

// steer takes two new groups through resets and a clone. It ends at the first failure, whose effect is unknown.
func (s *steward) steer(p *check.Partition) {
	s.steers++
	group, twin, generation := fmt.Sprint("steered", s.steers), fmt.Sprint("twin", s.steers), s.history.Generation()
	for step := range 4 {
		changed, dryRun, sent := group, s.r.Chance(0.25), s.world.Now()
		reset := port.Reset{Group: group, To: s.position(), Topics: []string{p.Topic.Name}, Partitions: []int32{p.Index}, DryRun: dryRun}
		change := func(t *env.Task, session *port.Session) ([]port.Move, error) { return session.Reset(t, reset) }
		if step == 3 {
			changed, change = twin, func(t *env.Task, session *port.Session) ([]port.Move, error) {
				return session.Clone(t, port.Clone{From: group, To: twin, DryRun: dryRun})
			}
		}
		moves, err := errand(s, fmt.Sprintf("%s is to be moved, dry run %t", changed, dryRun), change)
		if err != nil || generation != s.history.Generation() || p.Topic.Doomed {
			break
		}
		if step == 3 {
			s.history.ResumedAsSteered(s.history.Group(group), p, moves[0].To, sent)
		}
		if !dryRun {
			s.history.Steered(s.history.Group(changed), p, moves[0].To, sent)
			s.noteDelivery()
		}
		s.rest(s.r.Duration(time.Millisecond, time.Second))
		s.resumes(changed, p, generation)
	}
	for _, name := range []string{group, twin} {
		_, _ = errand(s, name+" is to be deleted", func(t *env.Task, session *port.Session) (struct{}, error) {
			return struct{}{}, session.DeleteGroup(t, name)
		})
	}
}

// resumes leaves out what a restore does to a group, which the members' checks cover.
func (s *steward) resumes(group string, p *check.Partition, generation int) {
	response, sent, ok := ask[*kmsg.OffsetFetchResponse](s.actor,
		&kmsg.OffsetFetchRequest{Version: 7, Group: group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: p.Topic.Name, Partitions: []int32{p.Index}}}})
	if !ok || response.ErrorCode != 0 || generation != s.history.Generation() || p.Topic.Doomed {
		return
	}
	if answer := response.Topics[0].Partitions[0]; answer.ErrorCode == 0 {
		s.history.ResumedAsSteered(s.history.Group(group), p, answer.Offset, sent.sentAt)
	}
}

func (s *steward) ingest(p *check.Partition) {
	made, lives := (&producer{actor: s.actor, acks: mix.OneOf[int16](s.r, -1, 1)}).newBatch(p), s.history.Lives()
	batch := &port.Batch{Partition: p.Index, Bytes: made.encoded}
	_, err := errand(s, "a batch is to be stored in "+p.String(), func(t *env.Task, session *port.Session) (none struct{}, err error) {
		// Target would create the topic again.
		if !slices.Contains(session.TopicNames("", p.Topic.Name), p.Topic.Name) {
			return none, port.ErrUnknownTopic
		}
		target, err := session.Target(t, p.Topic.Name)
		if err != nil {
			return none, err
		}
		session.Append(t, target, made.Acks, []*port.Batch{batch})
		return none, batch.Err
	})
	switch {
	case err == nil:
		// If a broker has been started again meanwhile, there is no telling which process has answered.
		if broker := fmt.Sprint("node", batch.Broker); lives == s.history.Lives() {
			s.history.Acknowledge(made.Batch, batch.Base, s.history.LifeOn(broker), true)
			s.noteDelivery()
		}
	case !errors.Is(err, port.ErrNoAnswer) && !errors.Is(err, errUnanswered):
		made.Refused()
	}
}

// look only has the questions meet the faults. Their answers are judged in the last reading.
func (s *steward) look(p *check.Partition) {
	browse := port.Browse{Topic: p.Topic.Name, From: s.position(), Limit: s.r.Size(1, 200), FieldBytesMax: check.ValueBytesMin}
	_, _ = errand(s, "a look at "+p.Topic.Name, func(t *env.Task, session *port.Session) (port.Records, error) {
		session.Topics(t, session.TopicNames("", ""))
		_, _ = session.Consumers(t, p.Topic.Name)
		return session.Browse(t, browse)
	})
}

// auditLag resets a group to a time in a partition that has been drained, and has the history check
// where that is and how much it leaves to read.
func auditLag(a *actor, p *check.Partition, ledger func() []core.Loss) {
	const group = "audited"
	times := p.Times()
	if len(times) == 0 || !a.mix.Workload.Steward {
		return
	}
	s, millis := &steward{actor: a}, max(0, mix.OneOf(a.r, times...))
	for ; ; a.backOff() {
		from, known := insist(a, p, earliestOffset), len(ledger())
		described, err := errand(s, "the lag in "+p.String(), func(t *env.Task, session *port.Session) (port.Group, error) {
			_, err := session.Reset(t, port.Reset{Group: group, To: mark.Position{Kind: mark.AtTime, Number: millis}, Topics: []string{p.Topic.Name}, Partitions: []int32{p.Index}})
			if err != nil {
				return port.Group{}, err
			}
			described, err := session.Group(t, group)
			return described, errors.Join(err, session.DeleteGroup(t, group))
		})
		if errors.Is(err, port.ErrTooLarge) {
			return // Others can fill the groups' memory.
		}
		at := slices.IndexFunc(described.Partitions, func(found port.GroupPartition) bool {
			return found.Topic == p.Topic.Name && found.Partition == p.Index && found.Lag != nil
		})
		if at < 0 {
			continue
		}
		if found := described.Partitions[at]; from == insist(a, p, earliestOffset) && known == len(ledger()) {
			a.history.Ledger(ledger())
			a.history.Lookup(p, millis, a.history.Behind(p, *found.Committed, from, found.Lag.Records), from, from)
		}
		return
	}
}
