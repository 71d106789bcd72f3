package group

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"regexp/syntax"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/group/assign"
	"github.com/sluice/sluice/core/internal/pattern"
	"github.com/sluice/sluice/internal/meta"
)

// checksPerTurn bounds how many topics a plan looks at before it lets the loop do something else.
const checksPerTurn = 2000

// Rights decides whether a pattern may match a topic for a member. It must be quick.
type Rights func(who Reader, topic string) (mayRead bool)

// UseRights has them asked again after each change that Master.Subscribe reports.
func (c *Coordinator) UseRights(rights Rights) { c.rights = rights }

// checkPattern bounds what it costs to parse and compile a pattern, and to match each byte of a name.
func checkPattern(text string) error {
	const termsMax, parsingCostMax = 2 * patternBytesMax, 250
	switch {
	case len(text) > patternBytesMax:
		return fmt.Errorf("it is longer than %d bytes", patternBytesMax)
	case pattern.ParsingCost(text) > parsingCostMax:
		return errors.New("its Unicode classes and ranges would take too long to parse: topics' names are ASCII, so leave them out")
	}
	parsed, err := syntax.Parse(text, syntax.Perl)
	if err == nil && pattern.Size(parsed, termsMax) > termsMax {
		return fmt.Errorf("it has more than %d terms once its repetitions are written out", termsMax)
	}
	return err
}

// matching gives the names that match as a whole. A pattern that cannot be compiled matches none.
func matching(text string, names []string) (matches []string) {
	compiled, err := regexp.Compile(text)
	if err != nil {
		return nil
	}
	compiled.Longest()
	for _, name := range names {
		if at := compiled.FindStringIndex(name); at != nil && at[1]-at[0] == len(name) {
			matches = append(matches, name)
		}
	}
	return matches
}

// resolution turns the subscriptions of a group into topics.
type resolution struct {
	task  *env.Task
	group *group
	// matches has the names that each pattern matches.
	matches    map[string][]string
	partitions map[meta.TopicID]int
	checks     int
}

// resolve gives what an assignor needs. It takes the members as they are when it is called.
func (k *consumer) resolve(t *env.Task, members []*subscriber) assign.Group {
	input := assign.Group{Members: make([]assign.Member, len(members)), Partitions: map[meta.TopicID]int{}}
	said := make([]terms, len(members))
	for i, m := range members {
		if input.Members[i] = (assign.Member{Target: m.target, Held: m.assigned}); !m.fenced {
			said[i] = m.terms
		}
	}
	r := resolution{task: t, group: k.group, partitions: input.Partitions}
	r.match(slices.Sorted(maps.Keys(k.patterns)))
	var topics []meta.TopicID
	for i := range said {
		// Most members are like the one before them, and share its list.
		if i == 0 || !said[i].readsLike(said[i-1]) {
			if own := r.topics(said[i]); !slices.Equal(own, topics) {
				topics = own
			}
		}
		input.Members[i].Topics = topics
	}
	return input
}

func (r *resolution) match(patterns []string) {
	if len(patterns) == 0 {
		return
	}
	c := r.group.coordinator
	var names []string
	for _, topic := range c.master.State().Readable() {
		names = append(names, topic.Name)
	}
	r.matches = map[string][]string{}
	r.task.Work(c.env.Workers, func() {
		for _, text := range patterns {
			r.matches[text] = matching(text, names)
		}
	})
}

// topics asks for no right to a topic that the member has named: a fetch tells it what it lacks.
func (r *resolution) topics(said terms) (topics []meta.TopicID) {
	c := r.group.coordinator
	for i, name := range slices.Concat(said.topics, r.matches[said.pattern]) {
		if r.checks++; r.checks%checksPerTurn == 0 {
			r.task.Sleep(c.env.Clock, 0)
		}
		topic, named := c.master.State().TopicNamed(name), i < len(said.topics)
		if topic != nil && c.Admits(r.group.id, name) && (named || c.rights == nil || c.rights(said.Reader, name)) {
			r.partitions[topic.ID], topics = len(topic.Partitions), append(topics, topic.ID)
		}
	}
	slices.SortFunc(topics, meta.TopicID.Compare)
	return slices.Compact(topics)
}
