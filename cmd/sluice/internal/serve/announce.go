package serve

import (
	"fmt"
	"io"
	"strings"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/io/server"
)

func announce(out io.Writer, running *server.Server, config server.Config) {
	for _, directory := range running.Directories() {
		fmt.Fprintf(out, "Data: %s (%s)\n", directory.Path, describe(directory))
	}
	if running.ClusterAddress() != "" {
		fmt.Fprintf(out, "Node %d, with the roles %s.\nOther nodes: %s\n", config.Node, config.Roles, running.ClusterAddress())
	}
	if config.Roles.Has(cluster.BrokerRole) {
		announceBroker(out, running, config)
	} else {
		fmt.Fprintf(out, "Tier: %s\nMemory budget: %s.\n", running.TierName(), units.Bytes(config.MemoryBytes).Rounded())
	}
	announceAdmin(out, running, config)
}

func announceAdmin(out io.Writer, running *server.Server, config server.Config) {
	fmt.Fprintf(out, "Access: %s.\n", describeAccess(config))
	scheme := "http"
	if config.TLS.Covers(server.AdminPort) {
		scheme = "https"
	}
	fmt.Fprintf(out, "Admin: %s://%s\n", scheme, running.AdminAddress())
}

func announceBroker(out io.Writer, running *server.Server, config server.Config) {
	if config.Tier.URL == "" {
		fmt.Fprintf(out, "Tier: %s, on the same disk, so there is no second copy. Give --tier for one.\n", running.TierName())
	} else {
		fmt.Fprintf(out, "Tier: %s, with an upload at least every %s.\n", running.TierName(), config.TierInterval)
	}
	fmt.Fprintf(out, "A power cut can cost %s. With acks=all it costs nothing.\n", describeCap(config.MaxExposed))
	fmt.Fprintf(out, "Memory budget: %s. Flush policy: %s.\n", units.Bytes(config.MemoryBytes).Rounded(), config.Flush)
	fmt.Fprintf(out, "Kafka clients: %s\n", running.Address())
	for _, l := range config.Listeners {
		fmt.Fprintf(out, "Listener %s: %s\n", l.Name, l.Listen)
	}
}

func announceTrial(out io.Writer, running []*server.Server, config server.Config) {
	fmt.Fprintf(out, "A cluster in one process, for trying things out: see sluice broker list.\nTier: %s\n", running[0].TierName())
	var brokers []string
	for at, node := range running {
		fmt.Fprintf(out, "Node %d: data in %s, admin port %s, cluster port %s\n", at+1, node.Directories()[0].Path, node.AdminAddress(), node.ClusterAddress())
		brokers = append(brokers, node.Address())
	}
	fmt.Fprintf(out, "Kafka clients: %s\n", strings.Join(brokers, ","))
	announceAdmin(out, running[0], config)
}

func describe(directory server.Directory) string {
	description := "direct I/O"
	switch {
	case directory.Fallback != nil:
		description = fmt.Sprintf("buffered I/O, because direct I/O is not available: %v", directory.Fallback)
	case !directory.Direct:
		description = "buffered I/O"
	}
	if level := directory.Array.Level; level != env.NoRAID {
		description += ", " + string(level)
	}
	return description
}

func describeCap(limit flush.Cap) string {
	var bounds []string
	lifted := flush.NoCap()
	if limit.Records < lifted.Records {
		bounds = append(bounds, fmt.Sprintf("%d records", limit.Records))
	}
	if limit.Bytes < lifted.Bytes {
		bounds = append(bounds, units.Bytes(limit.Bytes).Rounded())
	}
	if limit.Age < lifted.Age {
		bounds = append(bounds, limit.Age.String()+" of traffic")
	}
	if len(bounds) == 0 {
		return "whatever the flush policy has not synced, since the cap is lifted"
	}
	return "each store at most " + strings.Join(bounds, ", at most ")
}
