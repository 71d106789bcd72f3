package mix

import "github.com/twmb/franz-go/pkg/kgo"

// Workload is what the clients do.
type Workload struct {
	Topics, Partitions int
	// Settings is the chance that a topic departs from each default.
	Settings float64

	Producers int
	// Batches is about how many they send in all, in bursts of up to Burst requests.
	Batches, Burst           int
	BatchRecords, ValueBytes int
	Acks                     []int16
	Codecs                   []kgo.CompressionCodecType
	// Steady spaces the bursts evenly.
	Steady bool

	// Consumers read on their own, and Members in groups.
	Consumers, Members int
	// Admin changes topics all the while, and Rude clients send nonsense or never read.
	Admin, Rude bool
}

func drawWorkload(r Dice) Workload {
	w := Workload{
		Topics: r.Size(1, 4), Partitions: r.Size(1, 5), Settings: OneOf(r, 0, 0.2, 0.4),
		Producers: r.Size(1, 5), Batches: 250 + r.IntN(350), Burst: r.Size(4, 100), BatchRecords: r.Size(6, 60), ValueBytes: r.Size(16, 500),
		Acks:      OneOf(r, []int16{-1}, []int16{1}, []int16{-1, 1}, []int16{-1, 1, 1, 0}),
		Consumers: r.IntN(3), Members: OneOf(r, 0, 0, 1, 3),
		Admin: r.Chance(0.5), Rude: r.Chance(0.2),
	}
	if r.Chance(0.1) {
		w.Codecs = SomeOf(r, 0.4, kgo.CodecGzip, kgo.CodecSnappy, kgo.CodecLz4, kgo.CodecZstd)
	}
	return w
}
