package world_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/sim/world"
)

func newBucket(t *testing.T, config world.BucketConfig) (*rig, *world.Bucket, env.Objects) {
	r := newRig(t, 1, world.DiskConfig{})
	bucket := r.AddBucket("tier", config)
	return r, bucket, r.process.Objects(bucket)
}

func putting(objects env.Objects, key, data string) func(func(error)) {
	return func(done func(error)) { objects.Put(key, []byte(data), done) }
}

func TestARequestTakesItsLatencyAndItsBytes(t *testing.T) {
	r, bucket, objects := newBucket(t, world.BucketConfig{Latency: world.Delay{Least: time.Second}, BytesPerSecond: 2})
	require.Equal(t, 3*time.Second, r.timed(putting(objects, "key", "data")))
	require.Equal(t, 2*time.Second, r.timed(func(done func(error)) {
		objects.Get("key", env.Range{Offset: 2}, func(_ []byte, err error) { done(err) })
	}))
	require.Equal(t, world.BucketStats{Puts: 1, Gets: 1, BytesPut: 4, BytesGot: 2}, bucket.Stats())
}

func TestAnOutageFailsRequestsWithoutEffect(t *testing.T) {
	r, bucket, objects := newBucket(t, world.BucketConfig{})
	bucket.SetRate(world.FailedRequest, 1)
	require.ErrorIs(t, r.do(putting(objects, "key", "data")), world.ErrUnavailable)
	r.RunFor(time.Hour)
	require.Nil(t, bucket.ReadObject("key"))
	bucket.Calm()
	r.must(putting(objects, "key", "data"))
}

func TestARetryAfterALostReplyFindsItsOwnObject(t *testing.T) {
	r, bucket, objects := newBucket(t, world.BucketConfig{})
	bucket.Inject(world.LostReply, "catalog/")
	r.must(putting(objects, "data/1", "other"))
	claim := func(done func(error)) { objects.PutNew("catalog/1", []byte("mine"), done) }
	require.ErrorIs(t, r.do(claim), world.ErrUnavailable)
	require.ErrorIs(t, r.do(claim), env.ErrExists)
	require.Equal(t, 1, bucket.Fired(world.LostReply))
}

func TestALatePutLandsAfterADeleteAndACrash(t *testing.T) {
	r, bucket, objects := newBucket(t, world.BucketConfig{Lateness: world.Delay{Least: time.Minute}})
	bucket.Inject(world.LateWrite, "")
	data := []byte("late")
	require.ErrorIs(t, r.do(func(done func(error)) { objects.Put("key", data, done) }), world.ErrUnavailable)
	copy(data, "gone")
	r.must(func(done func(error)) { objects.Delete("key", done) })
	r.restart(world.PowerLoss)
	require.Nil(t, bucket.ReadObject("key"))
	r.RunFor(2 * time.Minute)
	require.Equal(t, "late", string(bucket.ReadObject("key")))
}

func TestAPutInFlightMayOutliveItsProcess(t *testing.T) {
	requireOutcomes(t, outcomes(t, 20, world.DiskConfig{}, func(r *rig) string {
		bucket := r.AddBucket("tier", world.BucketConfig{})
		submit(putting(r.process.Objects(bucket), "key", "data"))
		r.restart(world.PowerLoss)
		r.RunFor(time.Minute)
		return string(bucket.ReadObject("key"))
	}), "", "data")
}

func TestShortAndEmptyPagesStillListEverything(t *testing.T) {
	r, bucket, objects := newBucket(t, world.BucketConfig{PageKeys: 3})
	for i := range 300 {
		bucket.WriteObject(fmt.Sprintf("%c/%d", 'a'+i%3, i), nil)
	}
	bucket.SetRate(world.ShortPage, 0.7)
	var listed []env.ObjectInfo
	sizes := map[int]bool{}
	for token, more := "", true; more; more = token != "" {
		page, err := await(r, func(done func(env.Page, error)) { objects.List("b/", token, done) })
		require.NoError(t, err)
		listed, token, sizes[len(page.Objects)] = append(listed, page.Objects...), page.Next, true
	}
	require.Len(t, listed, 100)
	require.Equal(t, bucket.Objects("b/"), listed)
	require.Len(t, sizes, 4)
}

func TestBucketFaultsStrikeAtTheirRates(t *testing.T) {
	for _, fault := range []world.BucketFault{world.FailedRequest, world.LostReply, world.LateWrite} {
		r, bucket, objects := newBucket(t, world.BucketConfig{})
		bucket.SetRate(fault, 0.1)
		failures := 0
		for range 1000 {
			if r.do(putting(objects, "key", "data")) != nil {
				failures++
			}
		}
		require.InEpsilon(t, 100, failures, 0.3)
		require.Equal(t, failures, bucket.Fired(fault))
	}
}

func TestASlowRequestIsSeenAtOnceAndSucceedsLate(t *testing.T) {
	r, bucket, objects := newBucket(t, world.BucketConfig{Lateness: world.Delay{Least: 5 * time.Second}})
	var seen time.Duration
	bucket.WatchWrites(func(string) { seen = r.Now() })
	bucket.Inject(world.SlowRequest, "key")
	r.RunFor(time.Second)
	began := r.Now()
	require.NoError(t, r.do(putting(objects, "key", "data")))
	require.Equal(t, began, seen)
	require.Greater(t, r.Now(), began+5*time.Second)
}

func TestAKeyThatAFolderCouldNotHoldPanics(t *testing.T) {
	for _, key := range []string{"", "a//b", "a/.b", "a b", "a/", "a", "a/b/c"} {
		r, bucket, objects := newBucket(t, world.BucketConfig{})
		bucket.WriteObject("a/b", nil)
		require.Panics(t, func() { _ = r.do(putting(objects, key, "")) }, key)
	}
}
