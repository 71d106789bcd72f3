package mix

import (
	"math/bits"
	"math/rand/v2"
	"time"
)

// Dice draws the values of a run. It uses whole numbers only, so that a seed means the same on
// every processor.
type Dice struct{ *rand.Rand }

// Chance is true with the given probability.
func (r Dice) Chance(probability float64) bool { return r.Float64() < probability }

// Size is between least and most, with each order of magnitude about as likely as any other.
func (r Dice) Size(least, most int) int {
	shortest := bits.Len(uint(least))
	length := shortest + r.IntN(bits.Len(uint(most))-shortest+1)
	low, high := max(least, 1<<length>>1), min(most, 1<<length-1)
	return low + r.IntN(high-low+1)
}

// Duration is drawn as Size is.
func (r Dice) Duration(least, most time.Duration) time.Duration {
	return time.Duration(r.Size(int(least), int(most)))
}

// OneOf picks evenly.
func OneOf[T any](r Dice, choices ...T) T { return choices[r.IntN(len(choices))] }

// SomeOf keeps each choice with the given probability.
func SomeOf[T any](r Dice, probability float64, choices ...T) (kept []T) {
	for _, choice := range choices {
		if r.Chance(probability) {
			kept = append(kept, choice)
		}
	}
	return kept
}
