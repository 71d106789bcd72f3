package serve

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/io/server"
)

const (
	trialNodes         = 3
	trialClusterListen = "127.0.0.1:9744"
)

// trialCluster turns one node's settings into those of a cluster on this machine, whose nodes share
// the memory budget and take ports from the given ones up.
func trialCluster(base server.Config) ([]server.Config, error) {
	if len(base.Masters) > 0 || base.Advertise != "" || len(base.Listeners) > 0 || base.ClusterAdvertise != "" || base.Rejoin || base.Node != 1 ||
		base.Roles != cluster.DefaultConfig().Roles {
		return nil, errors.New("--try-cluster chooses the nodes' ids, roles and addresses: leave out --node-id, --roles, --masters, --rejoin, --listener and what advertises")
	}
	if base.MemoryBytes /= trialNodes; base.MemoryBytes < memoryMin {
		return nil, errors.New("--try-cluster shares --memory among three nodes: give at least 96MiB")
	}
	listen, listenErr := portsFrom(base.Listen)
	admin, adminErr := portsFrom(base.Admin)
	peers, peersErr := portsFrom(cmp.Or(base.ClusterListen, trialClusterListen))
	if err := cmp.Or(listenErr, adminErr, peersErr, choosePorts(peers)); err != nil {
		return nil, err
	}
	base.Roles, base.ClusterListen = base.Roles|cluster.ArchiverRole, ""
	for at, address := range peers {
		base.Masters = append(base.Masters, cluster.Master{Node: core.NodeID(at + 1), Address: address})
	}
	if base.Tier.URL == "" {
		folder, err := filepath.Abs(filepath.Join(base.DataDirs[0], "shared-tier"))
		if err == nil {
			err = os.MkdirAll(folder, 0o750)
		}
		if err != nil {
			return nil, err
		}
		base.Tier.URL = (&url.URL{Scheme: "file", Path: filepath.ToSlash(folder)}).String()
	}
	configs := make([]server.Config, trialNodes)
	for at := range configs {
		c, folder := base, fmt.Sprint("node-", at+1)
		c.Node, c.Listen, c.Admin, c.DataDirs, c.Log = core.NodeID(at+1), listen[at], admin[at], nil, base.Log.With("self", at+1)
		for _, directory := range base.DataDirs {
			c.DataDirs = append(c.DataDirs, filepath.Join(directory, folder))
		}
		if c.CacheDir != "" {
			c.CacheDir, c.CacheBytes = filepath.Join(c.CacheDir, folder), c.CacheBytes/trialNodes
		}
		configs[at] = c
	}
	return configs, nil
}

// portsFrom gives an address for each node. Port zero stands for any that are free.
func portsFrom(first string) (addresses []string, err error) {
	start, err := netip.ParseAddrPort(first)
	if err != nil || !start.Addr().IsLoopback() || start.Port() > math.MaxUint16-trialNodes {
		return nil, fmt.Errorf("--try-cluster needs three ports on loopback, and cannot begin at %q: write 127.0.0.1:PORT", first)
	}
	for at := range uint16(trialNodes) {
		port := start.Port()
		if port != 0 {
			port += at
		}
		addresses = append(addresses, netip.AddrPortFrom(start.Addr(), port).String())
	}
	return addresses, nil
}

// choosePorts replaces port zero in the masters' addresses, which all must know before any listens.
// Another program may take such a port meanwhile.
func choosePorts(addresses []string) error {
	for at, address := range addresses {
		if !strings.HasSuffix(address, ":0") {
			continue
		}
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		defer func() { _ = listener.Close() }()
		addresses[at] = listener.Addr().String()
	}
	return nil
}
