package core

import (
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/cold"
	"github.com/sluice/sluice/core/internal/history"
	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/core/internal/partition"
	"github.com/sluice/sluice/core/internal/tier"
	"github.com/sluice/sluice/internal/bucket"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wait"
)

var errNoTier = errors.New("this broker has no tier")

// Tier is the object store as package cluster gives it to a broker.
type Tier struct {
	Bucket *bucket.Bucket
	Vault  meta.Vault
	// Cache is the directory for cold reads, or nil.
	Cache env.Disk
	// Peers reaches the history nodes.
	Peers history.Peers
}

func (b *Broker) openTier(remote *Tier, budget memory.Budget) *partition.Tier {
	if remote == nil {
		return nil
	}
	config := remote.config(b.config, b.master, budget)
	config.Lapsed = b.master.Lapsed
	b.tier = tier.New(b.env, config)
	b.tier.Reader().Workers = b.config.ColdWorkers
	b.cold = cold.New(b.env, cold.Config{MemoryBytes: budget.Cold, BytesPerSecond: b.config.ColdBytesPerSecond,
		Disk: remote.Cache, DiskBytes: b.config.CacheBytes})
	reader := history.NewForwarder(b.env, b.master.State(), b.tier.Reader(), remote.Peers)
	return &partition.Tier{Catalog: reader, Cold: b.cold, LagBytes: b.config.ColdLagBytes, Uploader: b.tier}
}

func (remote *Tier) config(c Config, master meta.Master, budget memory.Budget) tier.Config {
	return tier.Config{Node: c.Node, Master: master, Vault: remote.Vault, Bucket: remote.Bucket, Budget: budget, Interval: c.TierInterval}
}

// startTier gives what must first be read from the tier, or written to it, a moment to be.
func (b *Broker) startTier(t *env.Task) {
	const patience, poll = time.Second, 20 * time.Millisecond
	deadline := b.env.Clock.Now().Add(patience)
	b.tier.Start(b.partitions, b.groups)
	b.tier.AwaitGroups(t, deadline)
	wait.Until(t, b.env.Clock, deadline, poll, func() bool { return !b.partitions.Withholds() })
}

// groupsLog is the groups' journal, which also tells the tier that its copy is out of date.
type groupsLog struct{ broker *Broker }

func (g groupsLog) Append(record []byte, done func(error)) {
	g.broker.offsets.Append(record, func(err error) {
		if g.broker.tier != nil {
			g.broker.tier.GroupsChanged()
		}
		done(err)
	})
}

// FenceTier ends all uploads and writes, because the bucket is no longer this cluster's.
func (b *Broker) FenceTier(cause error) {
	if b.tier != nil {
		b.tier.Fence(cause)
	}
}

// FlushTier returns once the bucket alone has all that was acknowledged before the call.
func (b *Broker) FlushTier(t *env.Task) error {
	if b.tier == nil {
		return errNoTier
	}
	offline := b.master.State().PartitionsOn(b.config.Node) - len(b.partitions.All())
	if err := b.tier.Flush(t); err != nil || offline <= 0 {
		return err
	}
	return fmt.Errorf("the tier may lack the latest records of the partitions that are offline (%d): all else is there", offline)
}

// TierStatus is the state of the tier at one moment.
type TierStatus struct {
	Name string `json:"name"`
	// Remote is false for the default tier, which is no second copy.
	Remote bool `json:"remote"`
	// Problem is why nothing is being uploaded, or empty.
	Problem string `json:"problem"`
	// MovingBytes is what has yet to be moved from the default tier to the remote one.
	MovingBytes int64 `json:"moving_bytes"`
	// Requests counts all since the start, those for shared objects and the journal included.
	Requests Requests    `json:"requests"`
	Topics   []TopicTier `json:"topics"`
}

// Requests counts what was asked of an object store.
type Requests struct {
	Puts     int64 `json:"puts"`
	Gets     int64 `json:"gets"`
	Deletes  int64 `json:"deletes"`
	Lists    int64 `json:"lists"`
	Failures int64 `json:"failures"`
}

// TopicTier is where one topic's records are.
type TopicTier struct {
	Topic string `json:"topic"`
	// LocalBytes counts batches as they came.
	LocalBytes int64 `json:"local_bytes"`
	// UploadBacklogBytes is the part of those that is due and not yet uploaded.
	UploadBacklogBytes int64 `json:"upload_backlog_bytes"`
	// StoredBytes is what the topic takes in the tier, remote or not, once it is compressed.
	StoredBytes int64 `json:"stored_bytes"`
	// UploadedBytes is what the same batches took as they came.
	UploadedBytes    int64   `json:"uploaded_bytes"`
	CompressionRatio float64 `json:"compression_ratio"`
	// UploadLagSeconds is the age of the first record that the tier lacks, or zero.
	UploadLagSeconds float64 `json:"upload_lag_seconds"`
	// Requests counts those for the topic's own objects.
	Requests Requests `json:"requests"`
}

// TierStatus may read indexes from the disks and the bucket.
func (b *Broker) TierStatus(t *env.Task) (TierStatus, error) {
	if b.tier == nil {
		return TierStatus{}, errNoTier
	}
	status := TierStatus{Name: b.tier.Bucket.Name(), Remote: b.master.State().Catalog.Remote, Topics: []TopicTier{}}
	for _, usage := range b.tier.Usages(t) {
		topic := TopicTier{Topic: usage.Topic, LocalBytes: usage.Local, UploadBacklogBytes: usage.Backlog, StoredBytes: usage.Remote,
			UploadedBytes: usage.Plain, Requests: Requests(usage.Requests)}
		if usage.Remote > 0 {
			topic.CompressionRatio = float64(usage.Plain) / float64(usage.Remote)
		}
		if usage.Oldest != 0 {
			topic.UploadLagSeconds = max(b.env.Clock.Wall().Sub(usage.Oldest.Time()), time.Millisecond).Seconds()
		}
		status.Topics = append(status.Topics, topic)
	}
	if status.Requests = Requests(b.tier.Bucket.Requests()); b.tier.Err() != nil {
		status.Problem = b.tier.Err().Error()
	}
	return status, nil
}

// Verification is what reading the whole tier has found.
type Verification struct {
	Blocks int `json:"blocks"`
	// Damaged is what the tier has lost. Whatever has no local copy either is now in the ledger.
	Damaged []DamagedRange `json:"damaged"`
}

// DamagedRange is offsets of one partition, both included.
type DamagedRange struct {
	Topic       string `json:"topic"`
	Partition   int32  `json:"partition"`
	FirstOffset int64  `json:"first_offset"`
	LastOffset  int64  `json:"last_offset"`
}

// VerifyTier downloads and checks every block that is still kept.
func (b *Broker) VerifyTier(t *env.Task) (Verification, error) {
	if b.tier == nil {
		return Verification{}, errNoTier
	}
	blocks, damaged, err := b.tier.Verify(t)
	found := Verification{Blocks: blocks, Damaged: []DamagedRange{}}
	for _, d := range damaged {
		found.Damaged = append(found.Damaged, DamagedRange{d.Topic, int32(d.Partition), int64(d.Offsets.First), int64(d.Offsets.Last)})
	}
	return found, err
}
