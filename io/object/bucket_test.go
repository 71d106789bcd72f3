package object

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/env/contract"
	"github.com/sluice/sluice/internal/s3test"
)

// open takes the credentials that the test has set.
func open(t testing.TB, url, endpoint string) blocking {
	l := newLoop(t)
	store, err := Open(t.Context(), l, Config{URL: url, S3Endpoint: endpoint})
	require.NoError(t, err)
	t.Cleanup(store.Close)
	return blocking{store, l}
}

func (b blocking) bucket() *bucket { return b.Store.(*bucket) }

func startBucket(t testing.TB) *s3test.Bucket {
	s3test.SetEnvironment(t)
	return s3test.Start(t)
}

func TestBucketContract(t *testing.T) {
	for name, prefix := range map[string]string{"Whole": "", "UnderAPrefix": "env=test/tier"} {
		t.Run(name, func(t *testing.T) {
			contract.Objects(t, func(t *testing.T) (contract.Loop, env.Objects) {
				server := startBucket(t)
				store := open(t, server.URL(prefix), server.Endpoint)
				store.bucket().pageKeys = 2
				return store.loop, store.Store
			})
		})
	}
}
