package client

import (
	"encoding/binary"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
)

// beRude does what broken clients do. It expects nothing: the other clients must not suffer.
func beRude(a *actor) {
	for !a.stopping {
		a.rest(a.r.Duration(50*time.Millisecond, a.mix.Storm/4))
		if partitions := a.partitions(); len(partitions) > 0 && a.connect() {
			mix.OneOf(a.r, sendSpoiledBatch, sendMangledRequest, sendHalfAFrame, neverRead, neverRead)(a, mix.OneOf(a.r, partitions...))
			a.conn = nil // Left open, for the broker to deal with.
		}
	}
}

func sendSpoiledBatch(a *actor, p *check.Partition) {
	const checkedFrom = 17
	batch := kafkawire.Batch{Records: []kafkawire.Record{{Value: []byte("never stored")}}}.Encode()
	batch[checkedFrom+a.r.IntN(len(batch)-checkedFrom)] ^= 1 << a.r.IntN(8)
	response, _, ok := ask[*kmsg.ProduceResponse](a, produceTo(a.version(3, 12), 1, p.Topic.Name, p.Index, batch))
	if ok && response.Topics[0].Partitions[0].ErrorCode == 0 {
		a.history.Violate(check.Intact, "%s took a batch that does not match its CRC", p)
	}
}

func sendMangledRequest(a *actor, p *check.Partition) {
	const afterKey = 6 // Another key might make it a request to delete something.
	frame := kafkawire.Frame(fetchAll(a, p), 1)
	for range 1 + a.r.IntN(3) {
		frame[afterKey+a.r.IntN(len(frame)-afterKey)] = byte(a.r.Uint32())
	}
	a.conn.peer.Write(frame)
}

func sendHalfAFrame(a *actor, _ *check.Partition) {
	claimed := a.r.Size(100, units.GiB)
	a.conn.peer.Write(append(binary.BigEndian.AppendUint32(nil, uint32(claimed)), 0, byte(kmsg.Produce), 0, 9))
}

func neverRead(a *actor, p *check.Partition) {
	a.conn.peer.PauseReading()
	for range 30 {
		a.send(fetchAll(a, p))
	}
}

func fetchAll(a *actor, p *check.Partition) *kmsg.FetchRequest {
	return fetchFrom(a.version(4, 12), p.Topic.Name, p.Index, 0, units.GiB)
}
