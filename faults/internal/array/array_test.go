package array

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
)

const terabyte = 1_000_000_000_000

func realistic(level env.RAIDLevel, disks int) Array {
	return Array{Level: level, Disks: disks, DiskBytes: 8 * terabyte, AnnualFailureRate: 0.015, Rebuild: 24 * time.Hour}
}

// frail has disks that last 1,000 hours and are rebuilt in 10, so that losses can be sampled.
func frail(level env.RAIDLevel, disks int) Array {
	return Array{Level: level, Disks: disks, DiskBytes: 8 * terabyte, AnnualFailureRate: -math.Expm1(-Year.Hours() / 1000), Rebuild: 10 * time.Hour}
}

func solve(t *testing.T, a Array) Reliability {
	t.Helper()
	r, err := a.Reliability()
	require.NoError(t, err)
	return r
}

func hourlyRates(a Array) (failure, repair float64) {
	return -math.Log1p(-a.AnnualFailureRate) / Year.Hours(), 1 / a.Rebuild.Hours()
}

// textbookHours is the mean time to data loss. It is exact but for raid10.
func textbookHours(a Array) float64 {
	l, m := hourlyRates(a)
	n := float64(a.Disks)
	switch a.Level {
	case env.RAID1, env.RAID10:
		return (3*l + m) / (2 * l * l) / (n / 2)
	case env.RAID5:
		return ((2*n-1)*l + m) / (n * (n - 1) * l * l)
	case env.RAID6:
		return (m*m + 2*(n-1)*l*m + (3*n*n-6*n+2)*l*l) / (n * (n - 1) * (n - 2) * l * l * l)
	default:
		return 1 / (n * l)
	}
}

func TestTheModelMatchesTheClosedFormsAtRealRates(t *testing.T) {
	for _, a := range []Array{
		realistic(env.NoRAID, 1), realistic(env.RAID0, 4), realistic(env.RAID1, 2),
		realistic(env.RAID5, 3), realistic(env.RAID5, 12), realistic(env.RAID6, 4), realistic(env.RAID6, 24),
	} {
		require.InEpsilon(t, textbookHours(a), Year.Hours()/solve(t, a).ArrayLossesPerYear, 1e-12, "%+v", a)
	}
	pairs := realistic(env.RAID10, 8)
	require.InEpsilon(t, textbookHours(pairs), Year.Hours()/solve(t, pairs).ArrayLossesPerYear, 1e-3)
}

func TestUnreadableSectorsMatchTheClosedForm(t *testing.T) {
	for perBit, perRebuild := range map[float64]float64{1e-14: 0.853, 1e-15: 0.175, 1e-17: 0.00192} {
		a := realistic(env.RAID5, 4)
		a.UnreadablePerBit = perBit
		l, m := hourlyRates(a)
		r := solve(t, a)
		hours := Year.Hours() / (r.ArrayLossesPerYear + r.SectorLossesPerYear)
		require.InEpsilon(t, (7*l+m)/(4*l*(3*l+m*perRebuild)), hours, 0.003)
		require.InEpsilon(t, 3*8*8*terabyte*perBit/perRebuild, r.SectorsPerLoss, 0.003)
	}
}

func TestUsableCapacityLeavesOutParityAndMirrors(t *testing.T) {
	for level, disks := range map[env.RAIDLevel]int64{env.RAID0: 6, env.RAID1: 1, env.RAID10: 3, env.RAID5: 5, env.RAID6: 4} {
		require.Equal(t, disks*8*terabyte, solve(t, realistic(level, 6)).UsableBytes, level)
	}
}

func TestAPlainDiskIsLostWhenItFailsAndNeedsNoRebuildTime(t *testing.T) {
	r := solve(t, Array{DiskBytes: terabyte, AnnualFailureRate: 0.02, UnreadablePerBit: 1e-14})
	rate := -math.Log1p(-0.02)
	require.Equal(t, Reliability{ArrayLossesPerYear: rate, MemberFailuresPerYear: rate, UsableBytes: terabyte}, r)
}

func TestDisksThatNeverFailLoseNothing(t *testing.T) {
	a := realistic(env.RAID6, 6)
	a.AnnualFailureRate = 0
	require.Equal(t, Reliability{UsableBytes: 32 * terabyte}, solve(t, a))
}

func TestTheWidestArrayDoesNotOverflow(t *testing.T) {
	a := realistic(env.RAID10, disksMax)
	require.InEpsilon(t, textbookHours(a), Year.Hours()/solve(t, a).ArrayLossesPerYear, 0.05)
}

func TestImpossibleArraysAreRefused(t *testing.T) {
	for message, spoil := range map[string]func(*Array){
		"not a RAID level":    func(a *Array) { a.Level = "raid7" },
		"at least 4 drives":   func(a *Array) { a.Disks = 3 },
		"even number":         func(a *Array) { a.Level, a.Disks = env.RAID10, 5 },
		"at most 1024":        func(a *Array) { a.Disks = 5000 },
		"give a size":         func(a *Array) { a.DiskBytes = 0 },
		"0.015 for 1.5%":      func(a *Array) { a.AnnualFailureRate = 1.5 },
		"such as 1e-15":       func(a *Array) { a.UnreadablePerBit = math.NaN() },
		"rebuild takes time:": func(a *Array) { a.Rebuild = 0 },
	} {
		a := realistic(env.RAID6, 6)
		spoil(&a)
		_, err := a.Reliability()
		require.ErrorContains(t, err, message)
	}
}
