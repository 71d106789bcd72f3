package check

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/flush"
)

func TestAReaderCannotSaveItsRateUp(t *testing.T) {
	var now time.Duration
	h := NewHistory(func() time.Duration { return now }, 1, flush.DefaultCap())
	meter := h.NewMeter("reader", 1000)
	for range 100 {
		now += time.Second
		meter.Read(now, 1000, 600)
	}
	now += time.Hour
	meter.Read(now, 600, 600)
	require.Empty(t, h.Verdict())
	meter.Read(now, 600, 600)
	require.Equal(t, Limited, h.Verdict()[0].Check)
}

func TestAProducerMustBeMadeToWaitByItsAckOrItsThrottleTime(t *testing.T) {
	h := NewHistory(func() time.Duration { return time.Second }, 1, flush.DefaultCap())
	meter := h.NewMeter("producer", 1000)
	meter.Wrote(0, 2*time.Second, 3000)
	require.Empty(t, h.Verdict())
	meter.Wrote(0, 0, 3000)
	require.Equal(t, Limited, h.Verdict()[0].Check)
}
