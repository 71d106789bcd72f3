package source

import "github.com/sluice/sluice/internal/meta"

// Lag is what a consumer has yet to read.
type Lag struct {
	// Records leaves out gaps, and what a view's filter does.
	Records int64
	// Estimate means that a view had too much to look through, and counted a sample.
	Estimate bool
	// Oldest is when the first of them arrived, or about its timestamp if only the tier has it.
	// It is zero if there is none, or that is not known.
	Oldest meta.Timestamp
	Place  Place
}

// Place is the nearest copy of a record.
type Place uint8

// The places.
const (
	InMemory Place = iota
	OnDisk
	InTier
)

func (p Place) String() string { return [...]string{"memory", "disk", "tier"}[p] }
