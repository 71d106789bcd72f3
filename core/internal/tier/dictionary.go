package tier

import (
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/block"
	"github.com/sluice/sluice/core/internal/object"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

const (
	// A topic that is kept for ever stops retraining at dictionariesMax, so the catalog stays bounded.
	dictionariesMax = 16
	offersMax       = 8
)

var markDictionary = cover.New("tier: a dictionary is stored")

// dictionaries is the part of a Tier that trains them.
type dictionaries struct {
	trainer *block.Trainer
	offers  []offer
}

type offer struct {
	topic      meta.TopicID
	dictionary *block.Dictionary
}

// currentDictionary is the dictionary for a topic's new blocks. One that cannot be read is done without.
func (tier *Tier) currentDictionary(t *env.Task, topic meta.TopicID) object.Dictionary {
	all := tier.catalog().Chain(topic).Dictionaries
	if len(all) == 0 {
		return object.Dictionary{}
	}
	id := all[len(all)-1].ID
	content, err := tier.reader.Dictionary(t, topic, id)
	if err != nil {
		return object.Dictionary{}
	}
	return object.Dictionary{ID: id, Content: content}
}

// dictionaryFor also gives the trainer, if the topic may have a better one.
func (tier *Tier) dictionaryFor(t *env.Task, topic meta.TopicID) (object.Dictionary, *block.Trainer) {
	dictionary := tier.currentDictionary(t, topic)
	if len(tier.offers) == offersMax || len(tier.catalog().Chain(topic).Dictionaries) >= dictionariesMax ||
		slices.ContainsFunc(tier.offers, func(o offer) bool { return o.topic == topic }) {
		return dictionary, nil
	}
	if tier.trainer == nil {
		tier.trainer = block.NewTrainer(tier.Budget.Catalog / 4)
	}
	return dictionary, tier.trainer
}

// offer stores a dictionary in the background, at a pace that adds little to the requests.
func (tier *Tier) offer(topic meta.TopicID, dictionary *block.Dictionary) {
	if tier.offers = append(tier.offers, offer{topic, dictionary}); len(tier.offers) > 1 {
		return
	}
	tier.env.Tasks.Go(func(t *env.Task) {
		for ; len(tier.offers) > 0; tier.offers = tier.offers[1:] {
			next := tier.offers[0]
			name := meta.ObjectName{Chain: next.topic, ID: tier.newID()}
			if tier.hasRoomFor(next) && tier.put(t, name, next.dictionary.Stored()) == nil && tier.propose(t, meta.Command{AddDictionary: &name}) == nil {
				markDictionary.Hit()
				t.Sleep(tier.env.Clock, tier.Interval/2)
			}
		}
	})
}

// hasRoomFor keeps the dictionaries in use few enough to stay cached. With more, each round
// would download them all again.
func (tier *Tier) hasRoomFor(o offer) bool {
	var others int64
	for _, chain := range tier.catalog().Chains {
		if len(chain.Dictionaries) > 0 && chain.Topic != o.topic {
			others++
		}
	}
	return others*int64(o.dictionary.MemoryBytes()) <= tier.Budget.Catalog/2
}
