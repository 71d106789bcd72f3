package mix

import "github.com/twmb/franz-go/pkg/kgo"

// Workload is what the clients do.
type Workload struct {
	Topics, Partitions int
	// Settings is the chance that a topic departs from each default.
	Settings float64
	// Evicting is the chance that it has a local retention, and Tiered that it asks for the level tier.
	Evicting, Tiered float64
	// FailingOver is the chance that a topic of a cluster does not wait for its disk.
	FailingOver float64

	Producers int
	// Batches is about how many they send in all, in bursts of up to Burst requests.
	Batches, Burst           int
	BatchRecords, ValueBytes int
	Acks                     []int16
	Codecs                   []kgo.CompressionCodecType
	// Logs makes values that are like lines of a log, and so are worth a dictionary.
	Logs bool
	// Steady spaces the bursts evenly.
	Steady bool

	// Consumers read on their own, and Members in groups.
	Consumers, Members int
	// Subscribers are in a group that the broker balances with Assignor. A Freezer freezes groups and has them rebalance.
	Subscribers int
	Assignor    string
	Freezer     bool
	// Viewers make and read views, for which the records then have keys and headers.
	Viewers int
	// Admin changes topics all the while, and Rude clients send nonsense or never read.
	Admin, Rude bool
	// Sluggish is the chance that a consumer leaves a reply in the broker's hands for a while.
	Sluggish float64
	// Rewinds has consumers go back to the start often.
	Rewinds bool
	// Static is the chance that a member has an instance id, and Quirks that it acts oddly.
	Static, Quirks float64
	// Keeper commits and deletes offsets without joining, and Mob presses on the groups' limits.
	Keeper, Mob bool
	// Warden sets and removes flow rules and controls, and has a reader that is held to them.
	Warden bool
	// Steward resets and clones groups, ingests and browses, as the admin port does.
	Steward bool
	// Linger lets an hour pass at the end, in which offsets expire.
	Linger bool
}

func drawWorkload(r Dice) Workload {
	w := Workload{
		Topics: r.Size(1, 4), Partitions: r.Size(1, 5), Settings: OneOf(r, 0, 0.2, 0.4),
		Producers: r.Size(1, 5), Batches: 250 + r.IntN(350), Burst: r.Size(4, 100), BatchRecords: r.Size(6, 60), ValueBytes: r.Size(16, 500),
		Acks:      OneOf(r, []int16{-1}, []int16{1}, []int16{-1, 1}, []int16{-1, 1, 1, 0}),
		Consumers: r.IntN(3), Members: OneOf(r, 0, 0, 1, 3),
		Admin: r.Chance(0.5), Rude: r.Chance(0.2), Sluggish: OneOf(r, 0, 0, 0.3),
		Static: OneOf(r, 0, 0.3, 0.8), Quirks: OneOf(r, 0, 0.1, 0.4), Keeper: r.Chance(0.2), Mob: r.Chance(0.08), Linger: r.Chance(0.02),
		Evicting: OneOf(r, 0, 0.5, 1), Tiered: OneOf(r, 0, 0, 0.3), Logs: r.Chance(0.15), Viewers: OneOf(r, 0, 0, 0, 1, 2),
	}
	w.Warden = r.Chance(0.2)
	w.Subscribers, w.Assignor, w.Freezer = OneOf(r, 0, 0, 0, 3), OneOf(r, "uniform", "uniform", "range"), r.Chance(0.3)
	w.Steward = r.Chance(0.25)
	if r.Chance(0.1) {
		w.Codecs = SomeOf(r, 0.4, kgo.CodecGzip, kgo.CodecSnappy, kgo.CodecLz4, kgo.CodecZstd)
	}
	return w
}
