package array

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"

	"github.com/sluice/sluice/core/env"
)

// simulation follows each disk of an array through its failures and rebuilds. It shares no
// code with the chain, so that each checks the other. Its times are in hours.
type simulation struct {
	Array
	random *rand.Rand

	hours, degradedHours   float64
	failures, sectorLosses float64
}

// survives reports whether every block can still be read without the given disks.
func (s *simulation) survives(missing []int) bool {
	switch s.Level {
	case env.RAID1:
		return len(missing) < s.Disks
	case env.RAID10:
		return !slices.ContainsFunc(missing, func(disk int) bool { return slices.Contains(missing, disk^1) })
	case env.RAID5:
		return len(missing) <= 1
	case env.RAID6:
		return len(missing) <= 2
	default:
		return len(missing) == 0
	}
}

// rebuildLosesSector reads the disks from which the first missing one is rebuilt. A bad sector
// is lost if the array could not do without the disk that it is on.
func (s *simulation) rebuildLosesSector(missing []int) bool {
	for disk := range s.Disks {
		if slices.Contains(missing, disk) || s.Level == env.RAID10 && disk != missing[0]^1 {
			continue
		}
		bitsToFirstBad := s.random.ExpFloat64() / s.UnreadablePerBit
		if bitsToFirstBad < 8*float64(s.DiskBytes) && !s.survives(append(missing, disk)) {
			return true
		}
	}
	return false
}

// lifetime runs a new array until it is lost.
func (s *simulation) lifetime() float64 {
	failure, repair := hourlyRates(s.Array)
	failsAt := make([]float64, s.Disks)
	for disk := range failsAt {
		failsAt[disk] = s.random.ExpFloat64() / failure
	}
	missing := make([]int, 0, s.Disks+1)
	now, rebuiltAt := 0.0, math.Inf(1)
	for s.survives(missing) {
		next := min(slices.Min(failsAt), rebuiltAt)
		if len(missing) > 0 {
			s.degradedHours += next - now
		}
		now = next
		if now == rebuiltAt {
			if s.rebuildLosesSector(missing) {
				s.sectorLosses++
			}
			failsAt[missing[0]] = now + s.random.ExpFloat64()/failure
			missing, rebuiltAt = slices.Delete(missing, 0, 1), math.Inf(1)
		} else {
			disk := slices.Index(failsAt, now)
			missing, failsAt[disk] = append(missing, disk), math.Inf(1)
			s.failures++
		}
		if len(missing) > 0 && math.IsInf(rebuiltAt, 1) {
			rebuiltAt = now + s.random.ExpFloat64()/repair
		}
	}
	s.hours += now
	return now
}

func TestSimulatedArraysMatchTheClosedFormsAndTheModel(t *testing.T) {
	const lifetimes, z99 = 3000, 2.576
	for _, c := range []struct {
		array Array
		hours float64
	}{
		{frail(env.RAID1, 2), 51_500},
		{frail(env.RAID5, 4), 8_916.7},
		{frail(env.RAID6, 6), 92_283},
		{frail(env.RAID10, 4), 25_750},
	} {
		t.Run(fmt.Sprintf("%s of %d", c.array.Level, c.array.Disks), func(t *testing.T) {
			require.InEpsilon(t, c.hours, textbookHours(c.array), 1e-5)
			c.array.UnreadablePerBit = 1e-14
			s := simulation{Array: c.array, random: rand.New(rand.NewPCG(1, 2))}
			samples := make([]float64, lifetimes)
			for i := range samples {
				samples[i] = s.lifetime()
			}
			mean, deviation := stat.MeanStdDev(samples, nil)
			margin := z99 * stat.StdErr(deviation, lifetimes)
			model := solve(t, c.array)
			modelHours := Year.Hours() / model.ArrayLossesPerYear
			t.Logf("hours to loss: simulated %.0f ± %.1f%%, model %.0f, closed form %.0f", mean, 100*margin/mean, modelHours, c.hours)

			require.Less(t, margin, 0.05*mean, "the 99% interval is within 5%")
			require.InDelta(t, c.hours, mean, margin)
			require.InDelta(t, modelHours, mean, margin)
			years := s.hours / Year.Hours()
			require.InEpsilon(t, model.MemberFailuresPerYear, s.failures/years, 0.02)
			require.InEpsilon(t, model.SectorLossesPerYear, s.sectorLosses/years, 0.02)
			require.InEpsilon(t, model.DegradedShare, s.degradedHours/s.hours, 0.02)
		})
	}
}
