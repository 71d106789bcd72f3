package check

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core"
)

func TestOnlyTheMarkOfAnEntryMayChange(t *testing.T) {
	fresh, other := core.Loss{ID: 1, Topic: "logs"}, core.Loss{ID: 2, Topic: "logs", Partition: 1}
	marked, altered := fresh, fresh
	marked.Acknowledged, altered.Acknowledged, altered.LastOffset = true, true, 9
	for name, story := range map[string]struct {
		ids    []int64
		later  []core.Loss
		broken string
	}{
		"marked":        {[]int64{1}, []core.Loss{marked, other}, ""},
		"dropped":       {[]int64{1}, []core.Loss{other}, "has forgotten"},
		"altered":       {[]int64{1}, []core.Loss{altered, other}, "has forgotten"},
		"not marked":    {[]int64{1}, []core.Loss{fresh, other}, "was acknowledged"},
		"marked anyway": {nil, []core.Loss{marked, other}, "nobody has acknowledged"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTale()
			s.Ledger([]core.Loss{fresh, other})
			s.Acknowledging(story.ids, 0)()
			s.Ledger(story.later)
			if s.JudgeAcknowledgements(story.later); story.broken == "" {
				require.Empty(t, s.violations)
				return
			}
			require.Len(t, s.violations, 1)
			require.Contains(t, s.violations[0].Message, story.broken)
		})
	}
}
