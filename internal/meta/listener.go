package meta

// Listener is the address that a broker gives the clients of one of its ports.
type Listener struct {
	Name string `json:"name"`
	Host string `json:"host"`
	Port int32  `json:"port"`
}

// Listener finds one by its name. That of Host and Port has none. The broker may be nil.
func (b *Broker) Listener(name string) (Listener, bool) {
	if b == nil {
		return Listener{}, false
	}
	for _, l := range b.Listeners {
		if l.Name == name {
			return l, true
		}
	}
	return Listener{Host: b.Host, Port: b.Port}, name == ""
}
