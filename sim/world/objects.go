package world

import (
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/sim/world/internal/objects"
)

type (
	// Bucket is an object store, as a test or a scenario controls it. A process reaches it
	// through Process.Objects.
	Bucket = objects.Store
	// BucketConfig describes a bucket. The zero value is like S3 from within its region.
	BucketConfig = objects.Config
	// BucketStats counts a bucket's requests.
	BucketStats = objects.Stats
)

// BucketFault is a way in which a bucket misbehaves. Bucket.SetRate and Bucket.Inject cause
// one, and Bucket.Fired tells how often it really struck.
type BucketFault = objects.Fault

const (
	// FailedRequest fails any request, with no effect.
	FailedRequest = objects.FailedRequest
	// LostReply fails a put or a delete that took effect.
	LostReply = objects.LostReply
	// LateWrite fails a put or a delete that takes effect later, even after a crash.
	LateWrite = objects.LateWrite
	// ShortPage ends a page of a listing early, perhaps before its first key.
	ShortPage = objects.ShortPage
	// SlowRequest holds any request up on its way to the store.
	SlowRequest = objects.SlowRequest
)

// ErrUnavailable is in the error of every request that a bucket failed.
var ErrUnavailable = objects.ErrUnavailable

// AddBucket adds an empty object store.
func (w *World) AddBucket(name string, config BucketConfig) *Bucket {
	return objects.New(w.sched, name, config)
}

// Objects returns the process's driver for a bucket. A put or a delete that a crash finds in
// flight may still take effect.
func (p *Process) Objects(bucket *Bucket) env.Objects { return objects.Connect(bucket, p.scope) }
