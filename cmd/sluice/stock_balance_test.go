//go:build clients

package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func (b *balancing) joinerOf(client stockClient) joiner {
	return func(byPattern bool) (leave func()) {
		member := client.start(b.broker, join, map[bool]string{false: "logs", true: "^lo.s"}[byPattern], "indexer")
		b.members = append(b.members, member.text)
		return func() { _ = member.Stop() } // Java's status tells of the signal.
	}
}

func TestStockLibrdkafkaIsBalancedByTheBroker(t *testing.T) {
	t.Parallel()
	b := startBalancing(t, "15s")
	b.story(b.joinerOf(confluentBalanced))()
	b.awaitShares()
}

func TestStockJavaIsBalancedByTheBroker(t *testing.T) {
	t.Parallel()
	b := startBalancing(t, "15s")
	leave := b.story(b.joinerOf(javaBalanced))
	require.Regexp(t, `indexer +Consumer`, b.tool("consumer-groups", "--list", "--type", "consumer"))
	require.Regexp(t, `indexer .* java-balanced +6 .* logs:0,1,2,3,4,5`, b.tool("consumer-groups", "--describe", "--group", "indexer", "--members", "--verbose"))
	leave()
	b.awaitShares()
	require.Regexp(t, `indexer +logs +5 +4 +4 +0 `, b.tool("consumer-groups", "--describe", "--group", "indexer"))
	require.Contains(t, b.tool("consumer-groups", "--delete", "--group", "indexer"), "was successful")
}
