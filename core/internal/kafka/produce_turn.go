package kafka

import (
	"github.com/sluice/sluice/core/internal/producer"
	"github.com/sluice/sluice/internal/meta"
)

// refuseTurn remembers what a partition cannot, because it is closed or may soon move. If it opens
// again in the midst of a producer's pipeline, the later batches must not get in first.
func (c *connection) refuseTurn(part *producePart) {
	refusals := c.refused[part.key]
	if refusals.Add(part.turn); len(refusals) == 0 {
		return
	}
	if c.refused == nil {
		c.refused = map[meta.Key]producer.Refusals{}
	}
	c.refused[part.key] = refusals
}

func (c *connection) checkTurn(part *producePart) error {
	refusals, found := c.refused[part.key]
	if !found {
		return nil
	}
	err := refusals.CheckStream(part.turn)
	if c.refused[part.key] = refusals; len(refusals) == 0 {
		delete(c.refused, part.key)
	}
	return err
}
