package partition

import (
	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/internal/meta"
)

// EndAt is End for a consumer that sees only what has reached a level. Watchers are not told when
// it moves, and it may move back.
func (p *Partition) EndAt(level setting.Level) meta.Offset {
	end := p.End()
	switch {
	case level <= p.topic.settings.Visibility || p.closed:
		return end
	case level == setting.Tier && !p.IsSecured(end):
		end = min(end, p.upload.secured)
	case !p.last.Reached(min(level, setting.Synced)):
		end = min(end, p.syncedEnd())
	}
	if gap, lost := p.placement.GapAt(end - 1); lost {
		end = gap.First
	}
	return max(end, p.placement.Start)
}

// Hasten does for a consumer that waits for a level what the topic's own visibility would.
func (p *Partition) Hasten(level setting.Level) {
	switch {
	case p.closed:
	case level < setting.Tier:
		p.log.store.Await(p.last, setting.Written)
	case p.log.set.tier != nil && !p.Needed():
		p.Need()
	}
}

// syncedEnd follows the last batch that no crash can take back.
func (p *Partition) syncedEnd() meta.Offset {
	if p.last.Reached(setting.Synced) {
		return p.state.End
	}
	return p.log.index.FirstFrom(p.Key, p.log.store.Synced(), p.upload.rolled[0])
}
