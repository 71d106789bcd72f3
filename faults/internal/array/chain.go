package array

import "github.com/sluice/sluice/core/env"

// shape is what the model needs to know of a level.
type shape struct {
	disks, data int
	// missingMax is the most members that can be missing from a working array.
	missingMax int
	// rebuildReads is how many whole disks a rebuild reads when there is no redundancy left.
	rebuildReads int
	paired       bool
}

func (a Array) shape() shape {
	disks := max(a.Disks, 1)
	s := shape{disks: disks, data: disks}
	switch a.Level {
	case env.RAID1:
		s.data, s.rebuildReads = 1, 1
	case env.RAID10:
		s.data, s.rebuildReads, s.paired = disks/2, 1, true
	case env.RAID5:
		s.data, s.rebuildReads = disks-1, disks-1
	case env.RAID6:
		s.data, s.rebuildReads = disks-2, disks-2
	}
	s.missingMax = disks - s.data
	return s
}

// vital counts the working members whose failure would lose the array.
func (s shape) vital(missing int) int {
	switch {
	case s.paired:
		return missing
	case missing == s.missingMax:
		return s.disks - missing
	default:
		return 0
	}
}

// chain has a state for each number of missing members. Its rates are per year.
type chain struct {
	shape
	failure, repair float64
}

func (c chain) lossRate(missing int) float64 { return c.failure * float64(c.vital(missing)) }

// degradeRate is the rate of failures that the array survives.
func (c chain) degradeRate(missing int) float64 {
	return c.failure * float64(c.disks-missing-c.vital(missing))
}

// shares gives the part of the time spent in each state.
//
// In the long run the chain goes up from a state as often as it comes back, by a rebuild or by
// the loss of the array. Solving that from the top down needs no subtraction. A general solver
// does, and loses most of its digits at real rates, where a rebuild is 10,000 times as quick as
// a failure.
func (c chain) shares() []float64 {
	shares := make([]float64, c.missingMax+1)
	shares[c.missingMax] = 1
	for missing := c.missingMax - 1; missing >= 0; missing-- {
		back := shares[missing+1] * c.repair
		for above := missing + 1; above <= c.missingMax; above++ {
			back += shares[above] * c.lossRate(above)
		}
		// Keeping the sum at 1 at each step saves a wide array from overflow.
		up := c.degradeRate(missing)
		for above := missing + 1; above <= c.missingMax; above++ {
			shares[above] *= up / (up + back)
		}
		shares[missing] = back / (up + back)
	}
	return shares
}
