package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/meta"
)

// Roles is a set of the things that a node does. It is a flag value.
type Roles = meta.Roles

// The roles.
const (
	MasterRole   = meta.MasterRole
	BrokerRole   = meta.BrokerRole
	HistoryRole  = meta.HistoryRole
	ArchiverRole = meta.ArchiverRole
)

// Config holds a node's settings.
type Config struct {
	core.Config
	Roles Roles
	// ClusterListen is the host and port for other nodes. Empty means the node's own among
	// Masters, or if there are none, that it is alone.
	ClusterListen string
	// ClusterAdvertise is what other nodes are told to use. Empty means the node's own among
	// Masters, or else that which is bound.
	ClusterAdvertise string
	// Masters is where to find the cluster. Any that is running will do, but only the one with the
	// lowest id founds a new one.
	Masters Masters
	// Rejoin gives up what this node held on a disk that it no longer has.
	Rejoin bool
}

// DefaultConfig is the settings of a node that is given no flags.
func DefaultConfig() Config {
	return Config{Config: core.DefaultConfig(), Roles: MasterRole | BrokerRole}
}

// Check reports the first setting that cannot work.
func (c Config) Check() error {
	switch listed := c.Masters.address(c.Node) != ""; {
	case c.Roles == 0:
		return errors.New("a node needs a role")
	case len(c.Masters) == 0 && !c.Roles.Has(MasterRole):
		return errors.New("a node that is no master needs --masters, to find those")
	case listed && !c.Roles.Has(MasterRole):
		return fmt.Errorf("node %d is among --masters, but lacks the role master: add that, or give it another --node-id", c.Node)
	case len(c.Masters) > 0 && c.listen() == "":
		return errors.New("other nodes must reach this one: give --cluster-listen HOST:PORT")
	}
	if address := c.peer(c.listen()); address != "" {
		if err := checkPeer(address); err != nil && !strings.HasSuffix(address, ":0") {
			return fmt.Errorf("%w, or name this machine with --cluster-advertise HOST:PORT", err)
		}
	}
	return c.Config.Check()
}

func (c Config) isAlone() bool { return len(c.Masters) == 0 && c.ClusterListen == "" }

func (c Config) listen() string {
	if c.ClusterListen != "" {
		return c.ClusterListen
	}
	return c.Masters.address(c.Node)
}

func (c Config) peer(bound string) string {
	for _, address := range []string{c.ClusterAdvertise, c.Masters.address(c.Node)} {
		if address != "" {
			return address
		}
	}
	return bound
}

func checkPeer(address string) error {
	colon := strings.LastIndexByte(address, ':')
	port, err := strconv.ParseUint(address[colon+1:], 10, 16)
	if colon < 0 || err != nil || port == 0 || strings.ContainsAny(address, "/, @") || slices.Contains([]string{"", "0.0.0.0", "[::]"}, address[:colon]) {
		return fmt.Errorf("other nodes cannot connect to %q: write HOST:PORT", address)
	}
	return nil
}

// Master says where one of the masters is.
type Master struct {
	Node    core.NodeID
	Address string
}

// Masters is a flag value, written as 1@HOST:PORT,2@HOST:PORT.
type Masters []Master

func (list Masters) address(node core.NodeID) string {
	if at := slices.IndexFunc(list, func(m Master) bool { return m.Node == node }); at >= 0 {
		return list[at].Address
	}
	return ""
}

func (list Masters) nodes() (ids []core.NodeID) {
	for _, m := range list {
		ids = append(ids, m.Node)
	}
	slices.Sort(ids)
	return ids
}

func (list Masters) String() string {
	items := make([]string, len(list))
	for i, m := range list {
		items[i] = fmt.Sprintf("%d@%s", m.Node, m.Address)
	}
	return strings.Join(items, ",")
}

// Set adds to the list.
func (list *Masters) Set(text string) error {
	for item := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ',' || c == ' ' }) {
		number, address, _ := strings.Cut(item, "@")
		id, err := strconv.ParseInt(number, 10, 32)
		switch {
		case err != nil || id < 1:
			return fmt.Errorf("%q is not a master: write ID@HOST:PORT, with an id of 1 or more", item)
		case slices.ContainsFunc(*list, func(m Master) bool { return m.Node == core.NodeID(id) || m.Address == address }):
			return fmt.Errorf("%q repeats an id or an address", item)
		}
		if err := checkPeer(address); err != nil {
			return err
		}
		*list = append(*list, Master{core.NodeID(id), address})
	}
	return nil
}

// Type names the value in a help text.
func (*Masters) Type() string { return "masters" }
