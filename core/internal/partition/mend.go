package partition

import (
	"slices"

	"github.com/sluice/sluice/internal/meta"
)

// mendsMax bounds the damage that waits to be mended. More is found again by the next read.
const mendsMax = 256

// mendLater keeps the local copy of offsets that the tier has lost, until they are there again.
func (p *Partition) mendLater(damaged stretch) {
	u := &p.upload
	damaged.base = max(damaged.base, p.localStart())
	known := slices.ContainsFunc(u.mends, func(s stretch) bool { return s.end == damaged.end })
	if known || damaged.base >= damaged.end || len(u.mends) == mendsMax {
		return
	}
	if u.mends = append(u.mends, damaged); len(u.mends) == 1 {
		p.log.set.tier.Uploader.Mend(p)
	}
}

// NextToMend gives offsets that only the local copy has, though they were uploaded.
func (p *Partition) NextToMend() (offsets meta.Range, found bool) {
	if len(p.upload.mends) == 0 {
		return meta.Range{}, false
	}
	return meta.Range{First: p.upload.mends[0].base, Last: p.upload.mends[0].end - 1}, true
}

// Mended records that those offsets have been dealt with, up to end.
func (p *Partition) Mended(end meta.Offset) {
	u := &p.upload
	if u.mends[0].base = end; end >= u.mends[0].end {
		u.mends = u.mends[1:]
	}
}

// GiveUpMend passes over the next offsets to mend: those that the local copy is known to lack, or else all.
func (p *Partition) GiveUpMend() {
	next, hole := p.upload.mends[0], p.doubts.local
	if hole.holds(next.base) && !p.doubts.passing {
		next.end = hole.end
	}
	p.Mended(next.end)
}

// evictable is the offset below which the local copy may go now.
func (p *Partition) evictable() meta.Offset {
	end := min(p.upload.unwanted, p.upload.secured)
	for _, s := range p.upload.mends {
		end = min(end, s.base)
	}
	return end
}
