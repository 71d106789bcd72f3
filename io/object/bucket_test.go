package object

import (
	"bytes"
	"context"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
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

func TestClustersUnderNeighbouringPrefixesDoNotMeet(t *testing.T) {
	server := startBucket(t)
	one, ten := open(t, server.URL("tier1"), server.Endpoint), open(t, server.URL("tier10/"), server.Endpoint)
	require.NoError(t, one.putNew("a"))
	require.NoError(t, ten.put("b"))

	objects, err := one.firstPage("")
	require.NoError(t, err)
	require.Equal(t, []env.ObjectInfo{{Key: "a", Bytes: 1}}, objects)
	require.ErrorIs(t, one.get("b"), env.ErrNotFound)
	require.ErrorContains(t, one.get("../tier10/b"), "a key is names of letters")
	require.Equal(t, []string{"tier1/.probe", "tier1/a", "tier10/b"}, slices.Sorted(maps.Keys(server.Sizes(t))))
}

func TestALargeObjectComesBackInBuffersOfExactSize(t *testing.T) {
	server := startBucket(t)
	store := open(t, server.URL("tier"), server.Endpoint)
	data := bytes.Repeat([]byte("0123456789abc"), 1<<18)
	require.NoError(t, store.putData("large", data))
	require.ErrorIs(t, <-store.begin(func(done func(error)) { store.PutNew("large", data, done) }), env.ErrExists)

	for part, want := range map[env.Range][]byte{{}: data, {Offset: 1<<20 + 1, Bytes: 70001}: data[1<<20+1:][:70001]} {
		got, err := store.read("large", part)
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, got), "%+v", part)
		require.Equal(t, len(got), cap(got))
	}
}

func TestAMissingBucketIsRefusedAndIsNoMissingObject(t *testing.T) {
	server := startBucket(t)
	for _, err := range open(t, "s3://no-such-bucket/tier", server.Endpoint).tryAll() {
		requireFailure(t, err, env.ErrRefused, "there is no bucket no-such-bucket; create it")
	}
}

func TestWrongCredentialsAreRefused(t *testing.T) {
	for _, variable := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"} {
		t.Run(variable, func(t *testing.T) {
			server := startBucket(t)
			if !server.Real {
				t.Skip("needs a MinIO at " + s3test.EndpointVariable)
			}
			t.Setenv(variable, "mistyped")
			for _, err := range open(t, server.URL("tier"), server.Endpoint).tryAll() {
				requireFailure(t, err, env.ErrRefused, "does not accept the credentials")
				require.ErrorContains(t, err, server.Name)
				require.NotContains(t, err.Error(), "mistyped")
			}
		})
	}
}

func TestAStoreKeepsNoPutThatWasDamagedOnTheWay(t *testing.T) {
	server := startBucket(t)
	store := open(t, server.URL("tier"), server.Endpoint)
	data := []byte("sound")
	store.bucket().credentials = afterDigest{store.bucket().credentials, func() { data[0] ^= 1 }}
	requireFailure(t, store.putData("a", data), nil, "did not reach the store whole")
	require.Empty(t, server.Sizes(t))
}

func TestABucketOpensDuringAnOutageAndWorksAfterIt(t *testing.T) {
	server := startBucket(t)
	proxy := s3test.StartProxy(t, server.Endpoint)
	proxy.SetOutage(s3test.Disconnecting)
	store := open(t, server.URL("tier"), proxy.Endpoint)
	require.Empty(t, proxy.Requests())

	for _, err := range store.tryAll() {
		requireFailure(t, err, nil, "no reply from the store")
	}
	proxy.SetOutage(s3test.Throttling)
	for _, err := range store.tryAll() {
		requireFailure(t, err, nil, "503 SlowDown")
	}
	require.Equal(t, map[string]int{http.MethodPut: 4, http.MethodGet: 4, http.MethodDelete: 2}, proxy.Requests(), "nothing is retried")

	proxy.SetOutage(s3test.Up)
	for _, err := range store.tryAll() {
		require.NoError(t, err)
	}
}

func TestAPutWhoseReplyIsLostHasAnUnknownOutcome(t *testing.T) {
	server := startBucket(t)
	proxy := s3test.StartProxy(t, server.Endpoint)
	store := open(t, server.URL("tier"), proxy.Endpoint)
	require.NoError(t, store.putNew("first"))

	proxy.SetOutage(s3test.LosingReplies)
	requireFailure(t, store.putNew("lease"), nil, "no reply from the store")
	proxy.SetOutage(s3test.Up)
	require.NoError(t, store.get("lease"))
}

func TestCloseDoesNotWaitForASilentStore(t *testing.T) {
	server := startBucket(t)
	proxy := s3test.StartProxy(t, server.Endpoint)
	proxy.SetOutage(s3test.Silent)
	store := open(t, server.URL("tier"), proxy.Endpoint)
	var puts []<-chan error
	for range bucketChangesMax + 1 {
		puts = append(puts, store.begin(func(done func(error)) { store.Put("a", []byte("a"), done) }))
	}
	eventually(t, func() bool { return proxy.Requests()[http.MethodPut] == bucketChangesMax })

	store.Close()
	for _, put := range puts {
		require.ErrorIs(t, <-put, fs.ErrClosed)
	}
	require.ErrorIs(t, store.get("a"), fs.ErrClosed)
}

// BenchmarkStores moves objects of the size that a busy topic makes, one at a time.
func BenchmarkStores(b *testing.B) {
	server := startBucket(b)
	data := make([]byte, 32<<20)
	for _, config := range []Config{{URL: "file://" + b.TempDir()}, {URL: server.URL("tier"), S3Endpoint: server.Endpoint}} {
		store := open(b, config.URL, config.S3Endpoint)
		require.NoError(b, store.putData("a", data))
		scheme, _, _ := strings.Cut(config.URL, ":")
		measure := func(verb string, operation func() error) {
			b.Run(scheme+"/"+verb, func(b *testing.B) {
				b.SetBytes(int64(len(data)))
				b.ReportAllocs()
				for b.Loop() {
					require.NoError(b, operation())
				}
			})
		}
		measure("put", func() error { return store.putData("a", data) })
		measure("get", func() error { return store.get("a") })
	}
}

// afterDigest runs between the digest of a put and its sending.
type afterDigest struct {
	aws.CredentialsProvider
	run func()
}

func (a afterDigest) Retrieve(ctx context.Context) (aws.Credentials, error) {
	a.run()
	return a.CredentialsProvider.Retrieve(ctx)
}
