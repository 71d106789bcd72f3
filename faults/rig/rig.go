// Package rig cuts the power under a real broker and counts what it lost.
//
// The broker runs on a file system that the rig makes on a loop device of its own. A cut shuts
// that file system down without flushing its log, and kills the broker. The rig then mounts it
// again, restarts the broker, and compares what can be read with what the producer was told.
//
// A cut drops the process's memory, the page cache, and metadata that the file system had not
// committed. It does not drop what had reached the device, flushed or not: a completed direct
// write to an already written extent survives it. It tears and reorders nothing.
//
// The rig needs Linux and root.
package rig

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/internal/units"
)

const (
	// seriesCuts is how many cuts in a row hit the same data. Each is followed by a read of all
	// of it, so a longer series would spend its time reading.
	seriesCuts = 10
	// seriesBytesMax and seriesRecordsMax fit a series in the volume, and its accounts in memory.
	seriesBytesMax   = volumeBytes / 4
	seriesRecordsMax = 10_000_000
	// patience bounds a broker's start, and the reading after it.
	patience = 2 * time.Minute
)

// Config describes the cuts and the load. Begin with DefaultConfig.
type Config struct {
	// FileSystem is ext4 or xfs.
	FileSystem string
	// Scratch is the folder for the loop device's file and the mount point. Empty means the
	// system's temporary folder.
	Scratch string
	Cuts    int
	// Seed picks the instants of the cuts.
	Seed uint64

	RecordsPerSecond int
	RecordBytes      int64
	Partitions       int
	// Load is the longest that the load runs. Each cut falls in the second half of it.
	Load time.Duration

	// Progress, if set, is told of each cut once it has been counted.
	Progress func(Cut)
}

// DefaultConfig is a load that a small machine carries with ease.
func DefaultConfig() Config {
	return Config{FileSystem: "ext4", Cuts: 50, Seed: 1, RecordsPerSecond: 10_000, RecordBytes: 256, Partitions: 4, Load: time.Second}
}

// Check reports the first setting that cannot work.
func (c Config) Check() error {
	records := float64(min(c.Cuts, seriesCuts)) * c.Load.Seconds() * float64(c.RecordsPerSecond)
	switch {
	case c.FileSystem != "ext4" && c.FileSystem != "xfs":
		return fmt.Errorf("the rig cannot cut a file system of type %q: use ext4 or xfs", c.FileSystem)
	case c.Cuts < 1 || c.RecordsPerSecond < 1:
		return errors.New("the number of cuts and the rate must each be at least 1")
	case c.Partitions < 1 || c.Partitions > 1000:
		return fmt.Errorf("the topic has from 1 to 1000 partitions, not %d", c.Partitions)
	case c.RecordBytes < numberBytes || c.RecordBytes > recordBytesMax:
		return fmt.Errorf("a record has from %d bytes to %s, not %s", numberBytes, units.Bytes(recordBytesMax), units.Bytes(c.RecordBytes))
	case c.Load < 10*time.Millisecond:
		return fmt.Errorf("a load of %s is too short: give at least 10ms", c.Load)
	case records > seriesRecordsMax || records*float64(c.RecordBytes) > seriesBytesMax:
		return fmt.Errorf("%d cuts in a row would write more than %d records or %s: lower the rate, the record size or the load's time",
			min(c.Cuts, seriesCuts), seriesRecordsMax, units.Bytes(seriesBytesMax))
	}
	return nil
}

// Subject is a broker to cut, with what it promises.
type Subject struct {
	// Start runs the broker on a data directory, and returns when it serves clients. After an
	// error nothing of it may be left running.
	Start func(ctx context.Context, directory string) (Broker, error)
	// Settings are those of the topic.
	Settings map[string]string
	// Cap bounds what one cut may lose. The zero Cap allows no loss at all.
	Cap flush.Cap
}

// Broker is a running Subject.
type Broker struct {
	// Address is the host and port for Kafka clients.
	Address string
	// Admin is the host and port that serve the loss ledger, or empty if it keeps none.
	Admin string
	// Kill ends the process without warning, and waits until it is gone.
	Kill func()
}

// Run makes the cuts and returns the count of each. An error means that the rig could not do
// its work: a broker that loses data, or does not come back, is a result. Run leaves no mount,
// device, file or process behind, also when ctx ends.
func Run(ctx context.Context, config Config, subject Subject) ([]Cut, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	r := &run{config: config, subject: subject, random: rand.New(rand.NewPCG(config.Seed, 0))}
	for len(r.cuts) < config.Cuts {
		if err := r.series(ctx); err != nil {
			return r.cuts, err
		}
	}
	return r.cuts, nil
}

type run struct {
	config  Config
	subject Subject
	random  *rand.Rand
	cuts    []Cut
}

// series cuts one new file system several times, so that recovery also meets what an earlier
// recovery left. It ends early if the broker does not come back.
func (r *run) series(ctx context.Context) (err error) {
	volume, err := newVolume(ctx, r.config.Scratch, r.config.FileSystem)
	if err != nil {
		return err
	}
	s := &session{config: r.config, subject: r.subject, volume: volume, books: newBooks()}
	defer func() {
		s.stop()
		err = errors.Join(err, volume.remove())
	}()
	if err := s.install(ctx); err != nil {
		return fmt.Errorf("before the first cut: %w", err)
	}
	for range min(seriesCuts, r.config.Cuts-len(r.cuts)) {
		half := r.config.Load / 2
		cut, err := s.cutAfter(ctx, half+time.Duration(r.random.Int64N(int64(half))))
		if err != nil {
			return fmt.Errorf("cut %d: %w", len(r.cuts)+1, err)
		}
		r.cuts = append(r.cuts, cut)
		if r.config.Progress != nil {
			r.config.Progress(cut)
		}
		if cut.Failure != "" {
			break
		}
	}
	return nil
}
