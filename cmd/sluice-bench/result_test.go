package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/units"
)

func TestUsageIsReadWhateverTheProgramIsCalled(t *testing.T) {
	used, err := parseUsage("42 (a) 1 (b) S 1 42 42 0 -1 4194560 900 0 0 0 150 25 7 8 20 0 9 0\n", "Name:\ta\nVmHWM:\t    2048 kB\nVmRSS:\t 1024 kB\n")
	require.NoError(t, err)
	require.Equal(t, usage{1750 * time.Millisecond, 2 * units.MiB}, used)
}

func TestAResultCountsOnlyWhatHappenedBetweenItsSamples(t *testing.T) {
	before := sample{time.Second, 100, units.GiB, 10, time.Second, &usage{5 * time.Second, units.MiB}}
	after := sample{5 * time.Second, 500, 3 * units.GiB, 1010, 2 * time.Second, &usage{8 * time.Second, 64 * units.MiB}}
	require.Equal(t, &result{
		Records: 400, Bytes: 2 * units.GiB, Requests: 1000, Seconds: 4,
		RecordsPerSecond: 100, MiBPerSecond: 512, ProducedMiBPerSecond: 1024, RequestsPerSecond: 250,
		Broker: &cost{3, 1.5, 3000, 64}, Client: cost{1, 0.5, 1000, 0},
	}, newResult(before, after, 3*time.Second))
}

func TestASummaryGivesMediansSpreadAndTheirRatio(t *testing.T) {
	runs := func(rates ...float64) (results []*result) {
		for _, rate := range rates {
			results = append(results, &result{RecordsPerSecond: rate})
		}
		return results
	}
	require.Equal(t, comparedFigure{"Records/s", &spread{60, 10, 900}, &spread{30, 10, 50}, 2},
		summarise(runs(900, 10, 60), runs(50, 20, 10, 40)).Figures[0])
}
