package server

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/internal/login"
)

// checkOpenPorts refuses to open a port to other machines by oversight.
func (c Config) checkOpenPorts() error {
	type port struct{ name, flag, address string }
	ports := []port{{AdminPort, "--admin", c.Admin}}
	if c.Roles.Has(cluster.BrokerRole) {
		ports = slices.Insert(ports, 0, port{KafkaPort, "--listen", c.Listen})
		for _, l := range c.Listeners {
			ports = append(ports, port{l.Name, "--listener", l.Listen})
		}
	}
	for _, p := range ports {
		switch certified := c.TLS.Covers(p.name) && c.TLS.RequireClientCert; {
		case isLocal(p.address):
		case !c.Access.Authenticate && !certified && !c.Access.Anonymous:
			return fmt.Errorf("%s %s lets anyone who can reach it read, write and delete everything: add --auth, or --allow-anonymous if that is meant", p.flag, p.address)
		case c.Access.Authenticate && c.TLS.Cert == "" && !slices.Contains(c.TLS.Plaintext, p.name):
			return fmt.Errorf("%s %s would carry logins and records in the clear: add --tls-cert, or --plaintext %s if that is meant", p.flag, p.address, p.name)
		}
	}
	if address := c.clusterListen(); address != "" && !isLocal(address) && len(c.Access.Secret) == 0 && !c.Access.Anonymous {
		return fmt.Errorf("the cluster port %s lets anyone who can reach it join as a node: add --cluster-secret-file, or --allow-anonymous if that is meant", address)
	}
	return nil
}

func (c Config) clusterListen() string {
	if at := slices.IndexFunc(c.Masters, func(m cluster.Master) bool { return m.Node == c.Node }); at >= 0 {
		return cmp.Or(c.ClusterListen, c.Masters[at].Address)
	}
	return c.ClusterListen
}

func isLocal(address string) bool { return login.IsLoopback(hostOf(address)) }

func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}

// hostNames are those by which the operator has called this machine.
func (c Config) hostNames() []string {
	machine, _ := os.Hostname() // Without one, the others remain.
	names := append([]string{machine}, c.AdminHosts...)
	for _, address := range []string{c.Admin, c.Listen, c.Advertise, c.clusterListen(), c.ClusterAdvertise} {
		names = append(names, hostOf(address))
	}
	for _, l := range c.Listeners {
		names = append(names, hostOf(l.Listen), hostOf(l.Advertise))
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}
