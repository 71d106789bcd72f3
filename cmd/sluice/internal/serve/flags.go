package serve

import (
	"fmt"
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/io/server"
)

const (
	configFlag = "config"
	// memoryMin leaves room for the runtime, and for a request with a batch of the default size.
	memoryMin = 32 * units.MiB
)

// settings is what the flags are parsed into.
type settings struct {
	config   server.Config
	file     string
	trial    bool
	limit    memoryLimit
	secrets  secretFiles
	logLevel slog.Level
}

func addFlags(flags *pflag.FlagSet) *settings {
	s := &settings{config: server.DefaultConfig(), limit: systemLimit()}
	c := &s.config
	c.MemoryBytes = s.limit.budget(c.MemoryBytes)
	flags.SortFlags = false
	flags.StringArrayVar(&c.DataDirs, "data-dir", c.DataDirs, "`DIR` to keep data in; repeat it for each disk or array")
	flags.StringVar(&s.file, configFlag, "", "TOML `FILE` of settings, whose keys are these flags")
	flags.Var((*units.Bytes)(&c.MemoryBytes), "memory", "budget for all buffers and caches; the default is at most half of a cgroup's limit")
	flags.StringVar(&c.Listen, "listen", c.Listen, "`HOST:PORT` for Kafka clients")
	flags.StringVar(&c.Advertise, "advertise", "", "`HOST:PORT` that clients are told to use (default: that of --listen)")
	flags.Var(&c.Listeners, "listener", "one more port for Kafka clients, as `NAME=HOST:PORT[/ADVERTISED:PORT]`; repeat it for each")
	flags.StringVar(&c.Admin, "admin", c.Admin, "`HOST:PORT` for the console, probes and the JSON API")
	flags.StringVar(&c.Flush, "flush", c.Flush, "flush `POLICY`: adaptive, stripe or every:records=1000,bytes=4MiB,interval=10s")
	flags.Var((*capFlag)(&c.MaxExposed), "max-exposed", "the most that each store may have acknowledged and not synced")
	flags.Var(&c.IO, "io", "auto, direct or buffered")
	flags.Var(&c.RAID, "raid", "geometry of a hardware array, as in level=raid6,disks=8,chunk=256KiB")
	flags.StringVar(&c.Tier.URL, "tier", "", "`URL` of the object store, s3://BUCKET/PREFIX or file:///DIR (default: a folder in the first data directory)")
	flags.StringVar(&c.Tier.S3Endpoint, "s3-endpoint", "", "`URL` of an S3 store other than Amazon's")
	flags.DurationVar(&c.TierInterval, "tier-interval", c.TierInterval, "the longest that a record waits for its upload to begin")
	flags.StringVar(&c.CacheDir, "cache-dir", "", "`DIR` on an SSD that serves readers who are far behind")
	flags.Var((*units.Bytes)(&c.CacheBytes), "cache-size", "how much of --cache-dir is used")
	flags.Var((*units.Bytes)(&c.ColdLagBytes), "cold-lag", "how far behind a store's end a reader is served from --tier or --cache-dir")
	flags.Var((*units.Bytes)(&c.ColdBytesPerSecond), "cold-rate", "the most that such readers may load each second; 0 sets no limit")
	flags.BoolVar(&c.AutoCreateTopics, "auto-create-topics", c.AutoCreateTopics, "create a topic when a client first asks for it")
	flags.IntVar(&c.DefaultPartitions, "default-partitions", c.DefaultPartitions, "partitions of a topic that is created without a number")
	flags.DurationVar(&c.GroupSession, "group-session-timeout", c.GroupSession,
		"how long a silent consumer with group.protocol=consumer keeps its partitions; the same on every broker")
	flags.Int32Var((*int32)(&c.Node), "node-id", int32(c.Node), "this node's id, which its data directories remember")
	flags.Var(&c.Roles, "roles", "what the node does: any of master, broker, history and archiver")
	flags.Var(&c.Masters, "masters", "where the cluster is found, as in 1@HOST:PORT,2@HOST:PORT,3@HOST:PORT")
	flags.StringVar(&c.ClusterListen, "cluster-listen", "", "`HOST:PORT` for other nodes (default: this node's among --masters)")
	flags.StringVar(&c.ClusterAdvertise, "cluster-advertise", "", "`HOST:PORT` that other nodes are told to use (default: that of --masters or --cluster-listen)")
	flags.BoolVar(&c.Rejoin, "rejoin", false, "join on a blank disk, and give up what this node had that the tier lacks")
	flags.BoolVar(&s.trial, "try-cluster", false, "run three nodes in this process, on loopback, to try a cluster out")
	s.addSecurityFlags(flags)
	flags.TextVar(&s.logLevel, "log-level", slog.LevelInfo, "`LEVEL` of the log on standard error: debug, info, warn or error")
	return s
}

// resolve fills in what the command line left open, and checks the whole.
func (s *settings) resolve(flags *pflag.FlagSet) (server.Config, error) {
	if err := readVariables(flags); err != nil {
		return server.Config{}, err
	}
	if s.file != "" {
		if err := readFile(flags, s.file); err != nil {
			return server.Config{}, err
		}
	}
	if s.config.MemoryBytes < memoryMin {
		return server.Config{}, fmt.Errorf("--memory %s is too little: give at least %s", units.Bytes(s.config.MemoryBytes), units.Bytes(memoryMin))
	}
	if err := s.secrets.read(&s.config.Access); err != nil {
		return server.Config{}, err
	}
	return s.config, s.config.Check()
}

type capFlag flush.Cap

func (c *capFlag) String() string { return flush.Cap(*c).String() }
func (*capFlag) Type() string     { return "limits" }

func (c *capFlag) Set(text string) error {
	changed, err := flush.Cap(*c).With(text)
	if err == nil {
		*c = capFlag(changed)
	}
	return err
}
