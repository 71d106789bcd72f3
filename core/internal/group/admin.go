package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/meta"
)

// Delete removes a group that has no members, with its offsets.
func (c *Coordinator) Delete(id string, done func(*kerr.Error)) {
	defer c.deliver()
	g, err := c.find(id)
	switch {
	case err != nil:
	case g == nil:
		err = kerr.GroupIDNotFound
	case g.hasMembers():
		err = kerr.NonEmptyGroup
	default:
		err = c.checkWritable()
	}
	if err != nil {
		answer(c, done, err)
		return
	}
	g.classic.invitees = invitees{}
	g.dropConsumer()
	g.write(record{kind: kindDelete})
	g.answerWhenSaved(true, done)
}

// Forgotten is the outcome of Forget.
type Forgotten struct {
	Err *kerr.Error
	// Subscribed holds the topics whose offsets were kept because a member reads them.
	Subscribed map[meta.TopicID]bool
}

// Forget removes offsets of a group, except those of topics that it is reading.
func (c *Coordinator) Forget(id string, keys []meta.Key, done func(Forgotten)) {
	defer c.deliver()
	g, err := c.findNamed(id)
	switch {
	case err != nil:
	case g == nil:
		err = kerr.GroupIDNotFound
	case g.classic.state != Empty && g.classic.protocolType != consumerProtocol:
		err = kerr.NonEmptyGroup
	default:
		err = c.checkWritable()
	}
	if err != nil {
		answer(c, done, Forgotten{Err: err})
		return
	}
	reading, subscribed := g.subscription(), map[meta.TopicID]bool{}
	var unread []meta.Key
	for _, key := range keys {
		if reading.has(c.master.State().Topic(key.Topic)) {
			subscribed[key.Topic] = true
		} else if key.Index >= 0 {
			unread = append(unread, key)
		}
	}
	if len(unread) > 0 {
		slices.SortFunc(unread, meta.Key.Compare)
		g.write(record{kind: kindForget, keys: slices.Compact(unread)})
	}
	g.answerWhenSaved(len(unread) > 0, func(err *kerr.Error) { done(Forgotten{Err: err, Subscribed: subscribed}) })
}
