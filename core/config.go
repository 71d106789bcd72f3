package core

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/core/internal/group"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

// NodeID names a node of a cluster.
type NodeID = meta.NodeID

// Config holds a broker's settings. Begin with DefaultConfig.
type Config struct {
	Node NodeID
	// Listen is the host and port for Kafka clients.
	Listen string
	// Advertise is the host and port that clients are told to use. Empty means those bound.
	Advertise string
	// Listeners are more ports for Kafka clients.
	Listeners Listeners
	// MemoryBytes is the budget that all buffers and caches draw on.
	MemoryBytes int64

	// Flush names one of Policies, with its parameters.
	Flush    string
	Policies flush.Catalog
	// MaxExposed is the exposure cap of each store.
	MaxExposed flush.Cap
	// BufferBytes is the size of each of a store's two buffers.
	BufferBytes int64
	// SegmentBytes is the size of a store's files, and JournalBytes that of each of the two
	// files in which the metadata, and the groups' offsets, are kept.
	SegmentBytes, JournalBytes int64

	// TierInterval is the longest that a record waits for its upload to a remote tier to begin.
	TierInterval time.Duration
	// ColdLagBytes is how far behind a store's end a reader may be before it is served from a
	// remote tier or the cache directory. ColdBytesPerSecond limits all such reads, unless it is zero.
	ColdLagBytes, ColdBytesPerSecond int64
	// ColdWorkers is how many workers such reads may keep busy. It is at least one.
	ColdWorkers int
	// CacheBytes is how much of the cache directory is used, if there is one.
	CacheBytes int64

	AutoCreateTopics  bool
	DefaultPartitions int

	Access Access
	// GroupSession is how long after its last heartbeat a member of a group that the broker balances
	// still owns its partitions. All brokers of a cluster must have the same.
	GroupSession time.Duration
}

// DefaultConfig is the settings of a broker that is given no flags.
func DefaultConfig() Config {
	return Config{
		Node:              1,
		Listen:            "127.0.0.1:9092",
		MemoryBytes:       512 * units.MiB,
		Flush:             flush.Default,
		Policies:          flush.Builtin(),
		MaxExposed:        flush.DefaultCap(),
		BufferBytes:       4 * units.MiB,
		SegmentBytes:      64 * units.MiB,
		JournalBytes:      8 * units.MiB,
		TierInterval:      10 * time.Second,
		ColdLagBytes:      4 * units.GiB,
		ColdWorkers:       1,
		CacheBytes:        16 * units.GiB,
		AutoCreateTopics:  true,
		DefaultPartitions: 1,
		Access:            Access{TokenLifetime: 15 * time.Minute},
		GroupSession:      group.DefaultSession,
	}
}

// Check reports the first setting that cannot work.
func (c Config) Check() error {
	const fileBytesMin, fileBytesMax = 16 * env.BlockBytes, units.GiB
	switch {
	case c.Node < 1:
		return fmt.Errorf("the node id is %d, and must be 1 or more", c.Node)
	case c.MemoryBytes < units.MiB:
		return fmt.Errorf("a memory budget of %s is too small", units.Bytes(c.MemoryBytes))
	case c.DefaultPartitions < 1 || c.DefaultPartitions > meta.PartitionsMax:
		return fmt.Errorf("the default number of partitions is %d, and must be from 1 to %d", c.DefaultPartitions, meta.PartitionsMax)
	case c.MaxExposed.Records < 0 || c.MaxExposed.Bytes < 0 || c.MaxExposed.Age < 0:
		return errors.New("the exposure cap may not be negative")
	case c.TierInterval < 10*time.Millisecond || c.TierInterval > 24*time.Hour:
		return fmt.Errorf("the tier interval is %s, and must be from 10ms to 24h", c.TierInterval)
	case c.GroupSession < 3*time.Second || c.GroupSession > 30*time.Minute:
		return fmt.Errorf("the groups' session timeout is %s, and must be from 3s to 30m", c.GroupSession)
	case c.ColdLagBytes < 0 || c.ColdBytesPerSecond < 0 || c.CacheBytes < 0:
		return errors.New("the lag, the rate and the cache of cold reads may not be negative")
	case c.BufferBytes < env.BlockBytes:
		return fmt.Errorf("a buffer must hold at least %d bytes", env.BlockBytes)
	}
	for _, size := range []int64{c.SegmentBytes, c.JournalBytes} {
		if size < fileBytesMin || size > fileBytesMax || size%env.BlockBytes != 0 {
			return fmt.Errorf("a file of %s is not whole blocks between %s and %s", units.Bytes(size), units.Bytes(fileBytesMin), units.Bytes(fileBytesMax))
		}
	}
	if c.Advertise != "" {
		if _, err := advertised(c.Node, c.Advertise); err != nil {
			return err
		}
	}
	if err := c.Access.Check(); err != nil {
		return err
	}
	if err := c.Listeners.check(); err != nil {
		return err
	}
	_, err := c.Policies.Parse(c.Flush)
	return err
}

func advertised(node NodeID, address string) (meta.Broker, error) {
	colon := strings.LastIndexByte(address, ':')
	port, err := strconv.ParseUint(address[colon+1:], 10, 16)
	if colon < 0 || err != nil || port == 0 || strings.ContainsAny(address, "/, ") {
		return meta.Broker{}, fmt.Errorf("cannot advertise %q: write HOST:PORT", address)
	}
	host := strings.Trim(address[:colon], "[]")
	if host == "" || host == "0.0.0.0" || host == "::" {
		return meta.Broker{}, fmt.Errorf("cannot advertise %s, which clients cannot connect to: name this machine with --advertise HOST:PORT", address)
	}
	return meta.Broker{ID: node, Host: host, Port: int32(port)}, nil
}
