package kafka

import (
	"strings"

	"github.com/sluice/sluice/internal/meta"
)

// A client is told only of listeners with the name of that which it came in by, as in Kafka. It
// may have no way to any other.

func (c *call) listener() string { return string(c.connection.conn.Security().Profile) }

func (c *call) addressOf(broker *meta.Broker) (meta.Listener, bool) {
	return broker.Listener(c.listener())
}

func (c *call) reaches(node meta.NodeID) bool {
	if c.listener() == "" {
		return true
	}
	_, found := c.addressOf(c.server.master.State().Broker(node))
	return found
}

func hostOf(address string) string {
	if colon := strings.LastIndexByte(address, ':'); colon >= 0 {
		address = address[:colon]
	}
	return strings.Trim(address, "[]")
}
