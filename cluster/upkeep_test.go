package cluster_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestMergingKeepsUpWithManyBrokers(t *testing.T) {
	const count = 33
	s, master, b := newBrokers(t, count)
	b[0].create("orders", count)
	for range 15 {
		for index := range int32(count) {
			master.owner(place{"orders", index}).post(place{"orders", index}, nil, "record")
		}
		s.pass(time.Second)
	}
	require.Less(t, master.CatalogEntries(), 4*count)
	require.NotZero(t, s.bucket.Stats().Deletes)
	require.Len(t, master.owner(orders).readAll(orders), 15)
}
