package batch

import (
	"errors"
	"fmt"
	"math"

	"github.com/sluice/sluice/internal/meta"
)

// Why a batch is refused. Each has an error code of its own in Kafka.
var (
	ErrCorrupt       = errors.New("the batch is corrupt")
	ErrInvalid       = errors.New("the batch is not valid")
	ErrTooLarge      = errors.New("the batch is too large")
	ErrTransactional = errors.New("transactions are not supported by Sluice")
)

// Checked is a batch that may be stored, with what its records turned out to hold.
type Checked struct {
	Batch
	// MinTime is the earliest timestamp other than NoTimestamp, or the highest there can be.
	MinTime meta.Timestamp
	Summary Summary
}

// Check takes what a producer sent for one partition, which must be exactly one batch. Like
// Kafka it trusts the records and not the header, and corrects the header's latest timestamp.
func (r *Reader) Check(data []byte) (Checked, error) {
	b := Batch(data)
	if err := checkHeader(b); err != nil {
		return Checked{}, err
	}
	earliest, latest := meta.Timestamp(math.MaxInt64), NoTimestamp
	var headers summariser
	err := r.walk(b, &headers, func(_ int32, time meta.Timestamp) bool {
		if time != NoTimestamp {
			earliest = min(earliest, time)
		}
		latest = max(latest, time)
		return true
	})
	if err != nil {
		return Checked{}, err
	}
	if b.MaxTime() != latest || b.HasAppendTime() {
		b.SetTime(latest, false)
	}
	return Checked{Batch: b, MinTime: earliest, Summary: headers.summary()}, nil
}

func checkHeader(b Batch) error {
	switch {
	case len(b) == 0:
		return fmt.Errorf("%w: there are no records", ErrInvalid)
	case len(b) > atMagic && b[atMagic] != 2:
		return fmt.Errorf("%w: it has format %d, and only format 2 (Kafka 0.11 and later) is accepted", ErrInvalid, b[atMagic])
	case len(b) < HeaderBytes || b.length() > int64(len(b)):
		return fmt.Errorf("%w: it is cut short", ErrInvalid)
	case b.length() < HeaderBytes:
		return fmt.Errorf("%w: its length is less than its header's", ErrCorrupt)
	case b.length() < int64(len(b)):
		return fmt.Errorf("%w: a request may hold only one batch for each partition", ErrInvalid)
	case !b.Intact():
		return fmt.Errorf("%w: it does not match its CRC", ErrCorrupt)
	case b.attributes()&controlBit != 0:
		return fmt.Errorf("%w: clients may not write control records", ErrInvalid)
	case b.attributes()&transactionalBit != 0:
		return ErrTransactional
	case b.Count() <= 0 || int32(order.Uint32(b[atLastDelta:])) != b.Count()-1:
		return fmt.Errorf("%w: its record count and last offset do not agree", ErrInvalid)
	case b.Producer() >= 0 && b.Sequence() < 0:
		return fmt.Errorf("%w: it has a producer id but no sequence", ErrInvalid)
	}
	return nil
}
