package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/measure"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

const (
	// A sync is overdue once exposure is this much older than its cap allows.
	syncGrace = 5 * time.Second
	// Uploads are behind after this many intervals, and no sooner than uploadGrace.
	uploadIntervals = 6
	uploadGrace     = time.Minute
	// Without a remote tier, space is low below one part in spaceShare.
	spaceShare = 10
)

// inside judges what only the node itself can know.
func (j *judge) inside(node *meta.Broker, report *measure.Condition) {
	if report.JournalFence != "" {
		j.find(Critical, "journal_fenced", node.ID, fmt.Sprintf("Node %d cannot record changes: %s.", node.ID, report.JournalFence),
			"It can change neither the metadata nor its groups' offsets.", step("repair its first data directory, and restart it", ""))
	}
	records := map[string]*meta.Store{}
	for _, store := range j.State.Stores {
		switch {
		case store.Node != node.ID || !store.Shared():
		case store.Absent:
			replaced := slices.ContainsFunc(report.Directories, func(d measure.Directory) bool { return d.Name == store.Name })
			j.directory(node, store.Name, store).absent(replaced)
		default:
			records[store.Name] = store
		}
	}
	for _, d := range report.Directories {
		j.directory(node, d.Name, records[d.Name]).examine(d)
	}
	j.uploads(node, report)
}

// directory judges one data directory.
type directory struct {
	*judge
	node *meta.Broker
	name string
	// record is nil for one that could not be opened.
	record *meta.Store
	held   int
}

func (j *judge) directory(node *meta.Broker, name string, record *meta.Store) directory {
	d := directory{judge: j, node: node, name: name, record: record}
	if record != nil {
		d.held = j.State.PartitionsIn(record.ID)
	}
	return d
}

// brokerFlag sends a command to a broker other than the one that was asked.
func (j *judge) brokerFlag(node *meta.Broker) string {
	if node.ID == j.Node {
		return ""
	}
	return fmt.Sprint(" --broker ", node.ID)
}

func (d directory) String() string { return fmt.Sprintf("%s on broker %d", d.name, d.node.ID) }

func (d directory) command(why, verb string) Step {
	return step(why, "sluice directory %s %s%s", verb, Word(d.name), d.brokerFlag(d.node))
}

func (d directory) giveUp() []Step {
	fail := fmt.Sprintf("sluice broker fail %d --directory %s", d.node.ID, Word(d.name))
	return []Step{{"or, if the disk is dead, see what would be lost", fail + " --dry-run"}, {"and give that up, so that its partitions reopen elsewhere", fail}}
}

func (d directory) absent(replaced bool) {
	problem, steps := "is not among the broker's --data-dir", d.giveUp()
	if replaced {
		problem = "lacks the data that it had: its disk is not mounted, cannot be read, or has been replaced"
		// Partitions that reopen on a bare mount point are hidden once a disk is mounted over them.
		steps[0].Why = "or, if the disk is dead, start the broker with a new one mounted there, and see what would be lost"
	}
	if d.held > 0 {
		d.find(Critical, "directory_absent", d.node.ID, fmt.Sprintf("%s %s.", d, problem),
			fmt.Sprintf("%s can be neither read nor written. %s", count(d.held, "partition"), d.onlyCopy(meta.Fail{Node: d.node.ID, Directory: d.record.ID})),
			append([]Step{step("bring it back, and restart the broker", "")}, steps...)...)
	}
}

func (d directory) examine(found measure.Directory) {
	switch {
	case found.WriteFence != "" || found.ReadFence != "":
		d.fenced(found)
	case found.Full():
		d.find(Critical, "directory_full", d.node.ID, fmt.Sprintf("%s is full.", d),
			fmt.Sprintf("Writes to %s are refused until there is room. Nothing is lost.", count(d.held, "partition")), d.makeRoom()...)
	case !d.State.Catalog.Remote && found.Space.FreeBytes < found.Space.TotalBytes/spaceShare:
		d.find(Warning, "space_low", d.node.ID, fmt.Sprintf("%s has %s free, of %s.", d, units.Bytes(found.Space.FreeBytes).Rounded(),
			units.Bytes(found.Space.TotalBytes).Rounded()), "Once it is full, writes are refused.", d.makeRoom()...)
	}
	d.status.AtRisk.ExposedRecords += found.Exposed().Records
	d.status.AtRisk.ExposedBytes += found.Exposed().Bytes
	var overdue time.Duration
	for _, store := range found.Stores {
		if store.Exposed.Age > store.Cap.Age+syncGrace {
			overdue = max(overdue, store.Exposed.Age)
		}
	}
	if overdue > 0 && found.WriteFence == "" {
		d.find(Critical, "sync_overdue", d.node.ID, fmt.Sprintf("%s has not finished a sync for %s.", d, overdue.Round(time.Second)),
			"Producers wait, and a power cut would cost what it has acknowledged since.", step("look for a hung disk, on that machine", "dmesg"))
	}
	if found.Array.Degraded {
		d.degraded(found)
	}
	if d.record != nil && d.record.Draining && d.held > 0 {
		d.find(Notice, "directory_draining", d.node.ID, fmt.Sprintf("%s is being drained.", d), fmt.Sprintf("It still has %s.", count(d.held, "partition")),
			d.command("wait until it is empty", "drain"))
	}
}

func (d directory) fenced(found measure.Directory) {
	problem, release := fmt.Sprintf("%s is fenced: %s.", d, cmp.Or(found.WriteFence, found.ReadFence)), d.command("once the disk is repaired", "release")
	if d.held == 0 {
		d.find(Warning, "directory_fenced", d.node.ID, problem, "It serves no partitions, and gets none.", release,
			step("or take it out of the broker's --data-dir, and restart that", ""))
		return
	}
	refused := "writes"
	if found.ReadFence != "" {
		refused = "reads from the disk"
	}
	d.find(Critical, "directory_fenced", d.node.ID, problem,
		fmt.Sprintf("It refuses %s, for %s. %s", refused, count(d.held, "partition"), d.onlyCopy(meta.Fail{Node: d.node.ID, Directory: d.record.ID})),
		append([]Step{release}, d.giveUp()...)...)
}

func (d directory) makeRoom() []Step {
	return []Step{step("see what takes the room, and whether uploads are held up", "sluice tier status%s", d.brokerFlag(d.node)),
		step("keep less of a topic", "sluice topic alter TOPIC --set retention.ms=MILLISECONDS"), step("or add a disk, through that broker's own admin port", "sluice directory add DIR")}
}

func (d directory) degraded(found measure.Directory) {
	problem, first := "has lost a member", step("replace the failed disk, which this shows on that machine", "sluice doctor %s", Word(d.name))
	if found.Array.Rebuilding {
		problem, first = "is being rebuilt", step("wait, and watch it on that machine", "cat /proc/mdstat")
	}
	cost := "all its records"
	next := []Step{first}
	if d.State.Catalog.Remote {
		cost, next = "what is not yet uploaded", append(next, d.evacuate()...)
	}
	d.find(Warning, "array_degraded", d.node.ID, fmt.Sprintf("The %s array under %s %s.", found.Array.Level, d, problem),
		fmt.Sprintf("If more disks fail than it can spare, that costs %s. Its exposure cap is a quarter meanwhile.", cost), next...)
}

// evacuate offers a drain only if the partitions have somewhere to go.
func (d directory) evacuate() []Step {
	const why = "or move its partitions away, which loses nothing"
	var steps []Step
	for _, store := range d.State.Stores {
		switch sound := store.Shared() && store != d.record && !d.State.IsDown(store) && !store.Failing && !store.Draining; {
		case !sound || d.held == 0:
		case store.Node == d.node.ID:
			return []Step{d.command(why, "drain")}
		default:
			steps = []Step{step(why, "sluice broker drain %d", d.node.ID)}
		}
	}
	return steps
}

func (j *judge) uploads(node *meta.Broker, report *measure.Condition) {
	tier, risk := report.Tier, &j.status.AtRisk
	cost := "Local space is not freed, and old records may be out of reach."
	if j.State.Catalog.Remote {
		risk.UploadBacklogBytes, risk.UploadLagSeconds = risk.UploadBacklogBytes+tier.Backlog.Bytes, max(risk.UploadLagSeconds, tier.Backlog.Age.Seconds())
		cost = fmt.Sprintf("Losing its disks would cost %s, from the last %s.", units.Bytes(tier.Backlog.Bytes).Rounded(), tier.Backlog.Age.Round(time.Second))
	}
	look := step("see which topics are behind", "sluice tier status%s", j.brokerFlag(node))
	switch {
	case tier.Fenced:
		j.find(Critical, "tier_fenced", node.ID, fmt.Sprintf("Broker %d can no longer use its tier: %s.", node.ID, tier.Problem),
			"It refuses all writes. What it had not uploaded is only on its disks.",
			step("if the bucket has been restored elsewhere, point clients there, read out what is missing, and stop this cluster", ""),
			step("if it is in a newer format, restart the nodes with the Sluice that wrote it", ""))
	case tier.Problem != "":
		j.find(Warning, "tier_failing", node.ID, fmt.Sprintf("Broker %d cannot upload: %s.", node.ID, tier.Problem),
			cost+" Writes at the level tier wait, and the others go on until the disks are full.", step("repair the object store, or the way to it", ""), look)
	case tier.Backlog.Age > max(uploadGrace, uploadIntervals*tier.Interval):
		j.find(Warning, "tier_behind", node.ID, fmt.Sprintf("The uploads of broker %d are behind.", node.ID), cost, look)
	}
}
