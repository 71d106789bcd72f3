package flow

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

// bucketBytes is about what one client's bucket costs, beside its names.
const bucketBytes = 256

// rule is a rule with what has been used of its rates.
type rule struct {
	*meta.StoredRule
	// read and write are nil unless the rule has such a rate, other than zero and unlimited.
	read, write *rate
	// slowed is why a reader waits for the rate.
	slowed string
}

// rate is one of a rule's two.
type rate struct {
	control *Control
	rule    *rule
	bytes   int64
	write   bool
	// shared is this broker's part of the rate. Under a rule for each client, it is shared by those
	// for whom there is no memory.
	shared *bucket
	own    map[meta.Client]*bucket
	owners []meta.Client
	claim  claim
}

func newRule(c *Control, stored *meta.StoredRule) *rule {
	r := &rule{StoredRule: stored}
	newRate := func(bytes *int64, write bool) *rate {
		if bytes == nil || *bytes <= 0 {
			return nil
		}
		return &rate{control: c, rule: r, bytes: *bytes, write: write, shared: newBucket(float64(*bytes), c.env.Clock.Now()),
			own: map[meta.Client]*bucket{}}
	}
	r.read, r.write = newRate(r.ReadRate, false), newRate(r.WriteRate, true)
	if r.slowed = "reading is paused"; r.read != nil {
		r.slowed = fmt.Sprintf("limited to %s/s", units.Bytes(r.read.bytes).Rounded())
	}
	if r.AboveLag > 0 {
		r.slowed += fmt.Sprintf(" while more than %d records behind", r.AboveLag)
	}
	if len(r.During) > 0 {
		var windows []string
		for _, window := range r.During {
			windows = append(windows, window.String())
		}
		r.slowed += strings.TrimRight(fmt.Sprintf(" during %s %s", strings.Join(windows, ", "), r.Zone), " ")
	}
	return r
}

func (r *rule) matches(client meta.Client, groups []string, topic string) bool {
	return (r.Group == "" || slices.Contains(groups, r.Group)) && (r.Principal == "" || r.Principal == client.Principal) &&
		(r.ClientID == "" || r.ClientID == client.ID) && (r.Topic == "" || r.Topic == topic)
}

func (r *rule) rates() []*rate {
	return slices.DeleteFunc([]*rate{r.read, r.write}, func(r *rate) bool { return r == nil })
}

func (r *rule) tick(elapsed time.Duration) {
	for _, rate := range r.rates() {
		now := rate.control.env.Clock.Now()
		rate.forget(func(b *bucket) bool { return b.full(now) })
		rate.reconsider(elapsed)
	}
}

func (r *rule) drop() {
	for _, rate := range r.rates() {
		rate.forget(func(*bucket) bool { return true })
	}
}

// bucketOf is for a client that is about to use the rate.
func (r *rate) bucketOf(client meta.Client) *bucket {
	if !r.rule.PerClient() {
		r.share()
		return r.shared
	}
	if own := r.own[client]; own != nil {
		return own
	}
	if !r.control.hold(bucketBytes + bytesOf(client)) {
		return r.shared
	}
	// It may have been using the shared one, and must not get a second burst by changing over.
	r.shared.earn(r.control.env.Clock.Now())
	own := &bucket{rate: r.shared.rate, earned: r.shared.earned - r.shared.promised, at: r.shared.at}
	r.own[client], r.owners = own, append(r.owners, client)
	return own
}

func (r *rate) has(b *bucket, client meta.Client) bool {
	return slices.Contains(r.control.rules, r.rule) && (b == r.shared || b == r.own[client])
}

func (r *rate) forget(unwanted func(*bucket) bool) {
	r.owners = slices.DeleteFunc(r.owners, func(client meta.Client) bool {
		if !unwanted(r.own[client]) {
			return false
		}
		delete(r.own, client)
		r.control.heldBytes -= bucketBytes + bytesOf(client)
		return true
	})
}
