package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

const listenersMax = 16

// Listener is one more port for Kafka clients. They are told of each broker's listener of the same name.
type Listener struct {
	Name, Listen string
	// Advertise is empty for the host and port that are bound.
	Advertise string
}

// Listeners is a flag value, written as NAME=HOST:PORT[/ADVERTISED:PORT] with commas between.
type Listeners []Listener

func (list Listeners) String() string {
	items := make([]string, len(list))
	for i, l := range list {
		items[i] = strings.TrimSuffix(l.Name+"="+l.Listen+"/"+l.Advertise, "/")
	}
	return strings.Join(items, ",")
}

// Set adds to the list.
func (list *Listeners) Set(text string) error {
	for item := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ',' || c == ' ' }) {
		name, addresses, _ := strings.Cut(item, "=")
		listen, advertise, _ := strings.Cut(addresses, "/")
		*list = append(*list, Listener{name, listen, advertise})
	}
	return list.check()
}

// Type names the value in a help text.
func (*Listeners) Type() string { return "listeners" }

func (list Listeners) check() error {
	if len(list) > listenersMax {
		return fmt.Errorf("there are %d listeners, and may be at most %d", len(list), listenersMax)
	}
	taken := []string{"kafka", "admin", string(env.NodeProfile)}
	for _, l := range list {
		switch {
		case l.Name == "" || strings.Trim(l.Name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" || !strings.Contains(l.Listen, ":"):
			return fmt.Errorf("%q is not a listener: write NAME=HOST:PORT, with a name of small letters, digits and dashes", Listeners{l}.String())
		case slices.Contains(taken, l.Name):
			return fmt.Errorf("the name %q is taken by another port: give the listener another", l.Name)
		case l.Advertise == "" && strings.HasSuffix(l.Listen, ":0"):
		default:
			if _, err := l.advertised(l.Listen); err != nil {
				return err
			}
		}
		taken = append(taken, l.Name)
	}
	return nil
}

func (l Listener) advertised(bound string) (meta.Listener, error) {
	address := cmp.Or(l.Advertise, bound)
	at, err := advertised(0, address)
	if err != nil {
		err = fmt.Errorf("the clients of listener %s cannot connect to %q: write NAME=HOST:PORT/ADVERTISED:PORT", l.Name, address)
	}
	return meta.Listener{Name: l.Name, Host: at.Host, Port: at.Port}, err
}

// listen binds every port. They share one set of limits, so more of them take no more memory.
func (b *Broker) listen() error {
	first, err := b.env.Network.Listen(b.config.Listen, b.server, b.server.Limits())
	if err != nil {
		return err
	}
	b.listeners = []env.Listener{first}
	if b.self, err = advertised(b.config.Node, cmp.Or(b.config.Advertise, first.Address())); err != nil {
		return err
	}
	for _, l := range b.config.Listeners {
		bound, err := first.Also(l.Listen, env.Profile(l.Name))
		if err != nil {
			return err
		}
		b.listeners = append(b.listeners, bound)
		at, err := l.advertised(bound.Address())
		if err != nil {
			return err
		}
		b.self.Listeners = append(b.self.Listeners, at)
	}
	return nil
}

func (b *Broker) closeListeners() {
	for _, l := range b.listeners {
		l.Close()
	}
}
