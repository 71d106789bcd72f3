package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/internal/raid"
	"github.com/sluice/sluice/io/disk"
	"github.com/sluice/sluice/io/loop"
	"github.com/sluice/sluice/io/object"
)

// Config holds a server's settings. Begin with DefaultConfig.
type Config struct {
	cluster.Config
	// DataDirs are created if they are missing.
	DataDirs []string
	IO       disk.Mode
	// RAID states the geometry of a hardware array, which cannot be detected.
	RAID Geometry
	// Tier names a remote tier. Without one, a folder in the first data directory is the tier.
	Tier object.Config
	// OpenTier, if set, opens the remote tier with a driver of your own, which reports on that loop.
	OpenTier func(*loop.Loop) (object.Store, error)
	// CacheDir keeps what readers that are far behind have read. It belongs on an SSD.
	CacheDir string
	// Admin is the host and port for probes and the JSON API.
	Admin string
	// AdminHosts are more names by which the admin port may be reached without TLS.
	AdminHosts []string
	TLS        TLS
	// SourceLogins is the file that says how an archiver logs in at its sources.
	SourceLogins string
	Log          *slog.Logger
}

// Geometry is the shape of an array. It is a flag value, written as "level=raid6,disks=8,chunk=256KiB".
type Geometry = raid.Geometry

// DefaultConfig is the settings of sluice serve without flags.
func DefaultConfig() Config {
	return Config{Config: cluster.DefaultConfig(), DataDirs: []string{"./sluice-data"}, Admin: "127.0.0.1:9644", Log: slog.Default()}
}

// Check reports the first setting that cannot work.
func (c Config) Check() error {
	if len(c.DataDirs) == 0 {
		return errors.New("a node needs a data directory")
	}
	if slices.Contains(c.DataDirs, "") {
		return errors.New("the name of a data directory is empty")
	}
	if c.Tier.URL == "" && c.Tier.S3Endpoint != "" {
		return errors.New("an S3 endpoint is given, but no bucket: add --tier s3://BUCKET/PREFIX")
	}
	if c.Tier.URL != "" {
		if err := c.Tier.Check(); err != nil {
			return err
		}
	}
	// To the system, an empty address means any port on every interface.
	for _, address := range []string{c.Listen, c.Admin} {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return fmt.Errorf("cannot listen on %q: write HOST:PORT", address)
		}
	}
	return cmp.Or(c.Config.Check(), c.checkTLS(), c.checkOpenPorts())
}
