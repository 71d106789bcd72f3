package health

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/meta"
)

func (j *judge) masters() {
	var voters, running int
	var names []string
	for _, node := range j.State.Brokers {
		if !node.Voter {
			continue
		}
		if voters, names = voters+1, append(names, fmt.Sprint(node.ID)); node.Alive() {
			running++
		}
	}
	switch majority := voters/2 + 1; {
	case j.ActiveMaster == 0:
		j.find(Critical, "no_master", 0, fmt.Sprintf("No master answers node %d, so the rest of this report may be out of date.", j.Node),
			"Nothing is uploaded or changed, and topics that can fail over refuse writes. Reads and other writes go on.",
			step(fmt.Sprintf("see that %d of the masters (%s) run and can reach each other", majority, strings.Join(names, ", ")), "sluice master list"),
			step("only if most are lost for good, stop every node and restore one", "sluice tier restore --tier URL --data-dir DIR"))
	case running < voters && running <= majority:
		j.find(Warning, "no_spare_master", 0, fmt.Sprintf("Only %d of %d masters are running.", running, voters),
			"If one more stops, nothing can be uploaded or changed.", step("start the others before you restart any", "sluice master list"))
	case voters == 2:
		j.find(Notice, "two_masters", 0, fmt.Sprintf("There are two masters (%s), and both are needed.", strings.Join(names, ", ")),
			"If either stops, nothing can be uploaded or changed.", step("start a third, or take one's vote away", "sluice master remove ID"))
	}
}

func (j *judge) homeless() {
	homeless := 0
	for _, topic := range j.State.Topics {
		for _, p := range topic.Partitions {
			if p.Store == 0 {
				homeless++
			}
		}
	}
	if homeless > 0 {
		j.find(Critical, "no_owner", 0, fmt.Sprintf("No data directory can take %s.", count(homeless, "partition")),
			"They can be neither read nor written. The tier has their records.", step("start a broker, or put one online", "sluice broker list"))
	}
}

func (j *judge) node(node *meta.Broker) {
	if node.Presence == meta.Removed {
		return
	}
	if node.Roles.Has(meta.BrokerRole) {
		if j.status.Brokers++; node.Serves(meta.BrokerRole) {
			j.status.BrokersServing++
		}
	}
	switch report, asked := j.Reports[node.ID]; {
	case report != nil:
		j.mode(node)
		j.inside(node, report)
	case node.Presence == meta.Offline:
		j.offline(node)
	case node.Presence == meta.Lost:
		j.find(Warning, "node_lost", node.ID, fmt.Sprintf("Node %d has been declared lost.", node.ID), "The cluster runs without it.",
			step("start it again, on its own disks or on empty ones", ""), j.removal(node))
	case node.Presence == meta.Joining:
		j.find(j.byPartitions(node), "node_joining", node.ID, fmt.Sprintf("Node %d is starting, and recovering its disks.", node.ID),
			j.waitingOn(node), step("wait, or read its log if this lasts", ""))
	case asked:
		j.find(Warning, "node_silent", node.ID, fmt.Sprintf("Node %d does not answer node %d.", node.ID, j.Node),
			"Its disks and uploads are missing from this report.", step("ask again in a few seconds, when the master will have noticed if it has stopped", "sluice status"))
	}
}

func (j *judge) byPartitions(node *meta.Broker) Severity {
	if j.State.PartitionsOn(node.ID) > 0 {
		return Critical
	}
	return Warning
}

func (j *judge) waitingOn(node *meta.Broker) string {
	if held := j.State.PartitionsOn(node.ID); held > 0 {
		return fmt.Sprintf("Until it is back, %s can be neither read nor written.", count(held, "partition"))
	}
	return "It holds no partitions."
}

func (j *judge) offline(node *meta.Broker) {
	risk, gone := j.waitingOn(node), []Step{j.removal(node)}
	if failure := (meta.Fail{Node: node.ID}); j.State.PartitionsOn(node.ID) > 0 {
		risk += " " + j.onlyCopy(failure)
		gone = []Step{step("or, if its disks are gone, see what the tier lacks", "sluice broker fail %d --dry-run", node.ID),
			step("and give that up, so that they reopen elsewhere", "sluice broker fail %d", node.ID)}
	}
	j.find(j.byPartitions(node), "node_offline", node.ID, fmt.Sprintf("Node %d (%s) is offline.", node.ID, node.Peer), risk,
		append([]Step{step("start it again, which gives nothing up", "")}, gone...)...)
}

func (j *judge) removal(node *meta.Broker) Step {
	if slices.ContainsFunc(j.State.Stores, func(store *meta.Store) bool { return store.Node == node.ID && len(store.Stranded) > 0 }) {
		return step("or take it out for good, and give up the records that its disks may still have", "sluice broker remove %d --force", node.ID)
	}
	return step("or take it out for good", "sluice broker remove %d", node.ID)
}

// onlyCopy says what giving up some disks would cost.
func (j *judge) onlyCopy(failure meta.Fail) string {
	if !j.State.Catalog.Remote {
		return "There is no second copy of their records."
	}
	var since meta.Timestamp
	for _, topic := range j.State.Topics {
		for _, p := range topic.Partitions {
			if uploaded := max(p.Tier.Arrived, topic.Created); failure.Holds(j.State.Store(p.Store)) && (since == 0 || uploaded < since) {
				since = uploaded
			}
		}
	}
	return fmt.Sprintf("The tier has all that they took until %s, and may lack what came later.", since.Time().UTC().Format(time.RFC3339))
}

func (j *judge) mode(node *meta.Broker) {
	held, undo := j.State.PartitionsOn(node.ID), step("when that is no longer wanted", "sluice broker set %d online", node.ID)
	switch problem := fmt.Sprintf("Broker %d has been set to %s.", node.ID, node.Mode); {
	case node.Mode == meta.Online:
	case node.Mode != meta.Draining:
		refused := map[meta.Mode]string{meta.ReadOnly: "writes to", meta.WriteOnly: "reads of"}[node.Mode]
		j.find(Warning, "broker_restricted", node.ID, problem, fmt.Sprintf("It refuses %s %s.", refused, count(held, "partition")), undo)
	case held > 0:
		j.find(Notice, "broker_draining", node.ID, problem, fmt.Sprintf("It still has %s.", count(held, "partition")),
			step("wait until it is empty", "sluice broker drain %d", node.ID))
	default:
		next := []Step{step("stop it, and take it out", "sluice broker remove %d", node.ID), step("or put it back to work", "sluice broker drain %d --cancel", node.ID)}
		if node.Voter {
			next = slices.Insert(next, 0, step("to retire it, take its vote away while it still runs", "sluice master remove %d", node.ID))
		}
		j.find(Notice, "broker_drained", node.ID, fmt.Sprintf("Broker %d is drained.", node.ID), "It gets no partitions.", next...)
	}
}

func (j *judge) ledger() {
	const namedMax = 3
	var span meta.Loss
	var topics []string
	entries, more := 0, ""
	for _, loss := range j.State.Ledger {
		if loss.Acknowledged {
			continue
		}
		if entries++; entries == 1 {
			span = loss
		}
		span.ID, span.From, span.To = loss.ID, min(span.From, loss.From), max(span.To, loss.To)
		switch {
		case loss.Cause == meta.Rewound || slices.Contains(topics, loss.Name):
		case len(topics) < namedMax:
			topics = append(topics, loss.Name)
		default:
			more = " and others"
		}
	}
	if j.status.UnacknowledgedLosses = entries; entries == 0 {
		return
	}
	risk := "Groups may read some records again. None is missing."
	if len(topics) > 0 {
		risk = fmt.Sprintf("Records that reached %s%s between %s and %s may be gone.", strings.Join(topics, ", "), more,
			span.From.Time().UTC().Format(time.RFC3339), span.To.Time().Add(time.Second-1).UTC().Format(time.RFC3339))
	}
	j.find(Warning, "losses", 0, fmt.Sprintf("The loss ledger has %s that nobody has acknowledged.", count(entries, "entry")), risk,
		step("see what to send again", "sluice losses --new"), step("when that is done", "sluice losses --acknowledge --through %d", span.ID))
}

func (j *judge) secondCopy() {
	if !j.State.Catalog.Remote {
		j.find(Notice, "no_second_copy", 0, "The tier is a folder in a data directory, and so no second copy.",
			"Records are lost with the disks that hold them.", step("add a bucket to the broker's flags", "sluice serve --tier s3://BUCKET/PREFIX"))
	}
}
