// Package array says how often a disk or an array loses data in a year.
//
// Real arrays fail too seldom to sample, so the rates come from a Markov chain whose state is
// the number of missing members. Members fail independently at a constant rate. They are
// rebuilt one at a time, each in an exponentially distributed time. A lost array is replaced at
// once. Disks of one batch tend to fail together, so real arrays do worse than this.
package array

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/sim/world"
)

// Year is 365.25 days, the unit of every rate here.
const Year = 8766 * time.Hour

const disksMax = 1024

// Array is a plain disk, or equal disks under a RAID level. A raid10 is a stripe over mirrored
// pairs, and a raid1 has a copy on every disk.
type Array struct {
	Level env.RAIDLevel
	// Disks may be zero for a plain disk.
	Disks     int
	DiskBytes int64
	// AnnualFailureRate is the chance that one disk fails within a year: 0.015 for 1.5%.
	AnnualFailureRate float64
	// Rebuild is the mean time to replace one member and fill it. Only a level with redundancy
	// needs it.
	Rebuild time.Duration
	// UnreadablePerBit is the chance that a bit read by a rebuild is in an unreadable sector.
	UnreadablePerBit float64
}

// Reliability is what to expect of an array in the long run.
type Reliability struct {
	// ArrayLossesPerYear counts the failures of one member too many, which lose everything.
	ArrayLossesPerYear float64
	// SectorLossesPerYear counts the rebuilds that meet an unreadable sector with no redundancy
	// left to repair it. The array survives them. Two unreadable sectors in one row of a raid6
	// are too unlikely to count.
	SectorLossesPerYear float64
	// SectorsPerLoss is the mean number of sectors that one such rebuild loses, or zero if
	// there are none.
	SectorsPerLoss        float64
	MemberFailuresPerYear float64
	// DegradedShare is the part of the time, from 0 to 1, in which a member is missing.
	DegradedShare float64
	UsableBytes   int64
}

// Validate explains why no such array can be built, or returns nil.
func (a Array) Validate() error {
	if err := (world.RAID{Level: a.Level, Members: a.Disks}).Validate(); err != nil {
		return err
	}
	switch {
	case a.Disks > disksMax:
		return fmt.Errorf("an array has at most %d drives, not %d", disksMax, a.Disks)
	case a.DiskBytes <= 0 || a.DiskBytes > math.MaxInt64/disksMax:
		return fmt.Errorf("a drive of %d bytes is impossible: give a size such as 8TB", a.DiskBytes)
	case !isChance(a.AnnualFailureRate):
		return fmt.Errorf("an annual failure rate is at least 0 and below 1, such as 0.015 for 1.5%%, not %g", a.AnnualFailureRate)
	case !isChance(a.UnreadablePerBit):
		return fmt.Errorf("a rate of unreadable bits is at least 0 and below 1, such as 1e-15, not %g", a.UnreadablePerBit)
	case a.Rebuild < 0 || a.Rebuild == 0 && a.shape().missingMax > 0:
		return errors.New("a rebuild takes time: give a duration such as 24h")
	}
	return nil
}

// isChance is false for NaN too.
func isChance(p float64) bool { return p >= 0 && p < 1 }

// Reliability solves the model. It fails if Validate does.
func (a Array) Reliability() (Reliability, error) {
	if err := a.Validate(); err != nil {
		return Reliability{}, err
	}
	s := a.shape()
	result := Reliability{UsableBytes: int64(s.data) * a.DiskBytes}
	if a.AnnualFailureRate == 0 {
		return result, nil
	}
	c := chain{shape: s, failure: -math.Log1p(-a.AnnualFailureRate)}
	if s.missingMax > 0 {
		c.repair = float64(Year) / float64(a.Rebuild)
	}
	unreadable := -math.Log1p(-a.UnreadablePerBit) * 8 * float64(a.DiskBytes) * float64(s.rebuildReads)
	anyUnreadable := -math.Expm1(-unreadable)

	for missing, share := range c.shares() {
		result.ArrayLossesPerYear += share * c.lossRate(missing)
		result.MemberFailuresPerYear += share * c.failure * float64(s.disks-missing)
		if missing == 0 {
			continue
		}
		result.DegradedShare += share
		if s.vital(missing) > 0 {
			result.SectorLossesPerYear += share * c.repair * anyUnreadable
		}
	}
	if result.SectorLossesPerYear > 0 {
		result.SectorsPerLoss = unreadable / anyUnreadable
	}
	return result, nil
}
