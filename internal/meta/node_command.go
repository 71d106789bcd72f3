package meta

import (
	"errors"
	"fmt"
	"slices"
)

// Why a command about a node was refused.
var (
	ErrUnknownNode = errors.New("there is no such node")
	// ErrNotNow means that the node is not in a state that allows it.
	ErrNotNow = errors.New("not possible in this state")
	// ErrLastCopy means that the command would lose something, and was not forced.
	ErrLastCopy = errors.New("that would remove the last copy")
)

// Join begins a node's session.
type Join struct {
	Node    NodeID `json:"node"`
	Peer    string `json:"peer,omitempty"`
	Roles   Roles  `json:"roles"`
	Home    Home   `json:"home"`
	Session `json:"session"`
	// Rejoin gives up what the node held on the disk that it no longer has.
	Rejoin bool `json:"rejoin,omitempty"`
}

// CheckJoin reports why Apply would refuse j.
func (s *State) CheckJoin(j Join) error {
	known := s.Broker(j.Node)
	switch {
	case known == nil:
		return s.checkNodeRoom()
	case j.Boot <= known.Boot:
		return ErrStale
	case known.Home == j.Home && known.Presence == Removed:
		return fmt.Errorf("%w: node %d has been removed from the cluster: start it on an empty data directory to add it anew", ErrNotNow, j.Node)
	case known.Presence == Removed:
		return s.checkNodeRoom()
	case known.Home != j.Home && known.Alive():
		return fmt.Errorf("%w: node id %d is in use by the node at %s: give this one another --node-id", ErrNotNow, j.Node, known.Peer)
	case known.Home != j.Home && !j.Rejoin && s.PartitionsOn(j.Node) > 0:
		return fmt.Errorf("%w: node %d has come back without its data, and %d partitions are waiting for that: mount it, or start once "+
			"with --rejoin to give up what the tier lacks", ErrLastCopy, j.Node, s.PartitionsOn(j.Node))
	case known.Home == j.Home && !j.Roles.Has(BrokerRole) && s.PartitionsOn(j.Node) > 0:
		return fmt.Errorf("%w: node %d holds partitions: keep its role broker until it has been drained", ErrLastCopy, j.Node)
	}
	return nil
}

func (s *State) join(j Join, now Timestamp) error {
	if err := s.CheckJoin(j); err != nil {
		return err
	}
	node := s.Broker(j.Node)
	if node == nil {
		node = s.addBroker(j.Node)
	} else if node.Home != j.Home {
		s.retire(node, now)
		*node = Broker{ID: j.Node, Settings: node.Settings}
	}
	node.Peer, node.Roles, node.Home, node.Session, node.Stopping = j.Peer, j.Roles, j.Home, j.Session, false
	if node.Presence = Up; j.Roles.Has(BrokerRole) {
		node.Presence = Joining
	}
	return nil
}

func (s *State) addBroker(id NodeID) *Broker {
	node := &Broker{ID: id, Roles: BrokerRole}
	at, _ := slices.BinarySearchFunc(s.Brokers, id, compareBroker)
	s.Brokers = slices.Insert(s.Brokers, at, node)
	return node
}

// admit takes each command of a session once, and in order.
func (s *State) admit(c Command) bool {
	node := s.Broker(c.By)
	if node == nil || node.Proposer != c.Proposer || c.Number != node.Proposed+1 {
		return false
	}
	node.Proposed++
	return true
}

// Register says that a broker has recovered its data directories, and names their shared stores.
type Register struct {
	Broker Broker    `json:"broker"`
	Stores []StoreID `json:"stores"`
	// Names has the path of each.
	Names []string `json:"names,omitempty"`
	// Failing is those of them that are fenced for reads or writes.
	Failing []StoreID `json:"failing,omitempty"`
}

func (s *State) register(r Register, now Timestamp) {
	id, node := r.Broker.ID, s.Broker(r.Broker.ID)
	if node == nil {
		node = s.addBroker(id)
	}
	if node.Host, node.Port, node.Listeners = r.Broker.Host, r.Broker.Port, r.Broker.Listeners; node.Presence == Joining {
		node.Presence = Up
	}
	for i, store := range r.Stores {
		if s.Store(store) == nil {
			s.addStore(&Store{ID: store, Node: id, Directory: store, Formatted: true})
		}
		if i < len(r.Names) {
			s.Store(store).Name = r.Names[i]
		}
	}
	for _, store := range s.Stores {
		if store.Node == id {
			store.Absent, store.Failing = !slices.Contains(r.Stores, store.Directory), slices.Contains(r.Failing, store.Directory)
		}
	}
	s.placeHomeless()
	if s.GroupOwners == nil {
		s.GroupOwners = slices.Repeat([]NodeID{id}, GroupPartitions)
	}
	s.spreadGroups(now)
}

// Observed is the master's finding that a session has gone silent, or is heard again.
type Observed struct {
	Node     NodeID   `json:"node"`
	Boot     int64    `json:"boot"`
	Presence Presence `json:"presence"`
}

func (s *State) observe(o Observed, now Timestamp) {
	if node := s.Broker(o.Node); node != nil && node.Boot == o.Boot && node.Presence != Removed {
		node.Presence = o.Presence
		s.placeHomeless()
		s.spreadGroups(now)
	}
}

func (s *State) setVoters(voters []Home) {
	for _, node := range s.Brokers {
		node.Voter = slices.Contains(voters, node.Home)
	}
}

// SetMode changes what the operator wants of a broker.
type SetMode struct {
	Node NodeID `json:"node"`
	Mode Mode   `json:"mode"`
}

func (s *State) setMode(c SetMode, now Timestamp) error {
	node := s.Broker(c.Node)
	switch {
	case node == nil || node.Presence == Removed:
		return fmt.Errorf("%w: %d", ErrUnknownNode, c.Node)
	case !node.Roles.Has(BrokerRole):
		return fmt.Errorf("%w: node %d is not a broker", ErrNotNow, c.Node)
	case c.Mode == Draining && !slices.ContainsFunc(s.Brokers, func(other *Broker) bool { return other != node && other.takesWork() }):
		return fmt.Errorf("%w: no other broker is online to take its partitions", ErrNotNow)
	}
	node.Mode = c.Mode
	s.placeHomeless()
	s.spreadGroups(now)
	return nil
}

func (s *State) leave(id NodeID, now Timestamp) {
	if node := s.Broker(id); node != nil {
		node.Stopping = true
		s.spreadGroups(now)
	}
}

// Remove takes a node out of the cluster, or with MasterOnly out of the masters.
type Remove struct {
	Node       NodeID `json:"node"`
	MasterOnly bool   `json:"master_only,omitempty"`
	// Force gives up the partitions that it still has.
	Force bool `json:"force,omitempty"`
}

func (s *State) remove(r Remove, now Timestamp) error {
	node := s.Broker(r.Node)
	switch {
	case node == nil || node.Presence == Removed:
		return fmt.Errorf("%w: %d", ErrUnknownNode, r.Node)
	case r.MasterOnly && !node.WantsVote():
		return fmt.Errorf("%w: node %d is not a master", ErrNotNow, r.Node)
	case (node.Voter || node.WantsVote()) && !slices.ContainsFunc(s.Brokers, func(other *Broker) bool { return other != node && other.Voter && other.WantsVote() }):
		return fmt.Errorf("%w: node %d is the only master: add another first", ErrNotNow, r.Node)
	case r.MasterOnly:
		node.Demoted = true
		return nil
	case node.Alive():
		return fmt.Errorf("%w: node %d is running: drain it and stop it first", ErrNotNow, r.Node)
	case !r.Force && s.PartitionsOn(r.Node) > 0:
		return fmt.Errorf("%w of whatever the tier lacks of %d partitions on node %d", ErrLastCopy, s.PartitionsOn(r.Node), r.Node)
	case !r.Force && slices.ContainsFunc(s.Stores, func(store *Store) bool { return store.Node == r.Node && len(store.Stranded) > 0 }):
		return fmt.Errorf("%w of any records that are stranded on the disks of node %d", ErrLastCopy, r.Node)
	}
	node.Presence = Removed
	s.retire(node, now)
	return nil
}

// retire gives up a node's disks for good.
func (s *State) retire(node *Broker, now Timestamp) {
	if node.Presence != Removed {
		node.Presence = Lost
	}
	s.reopenAll(func(store *Store) bool { return store.Node == node.ID }, now)
	s.Stores = slices.DeleteFunc(s.Stores, func(store *Store) bool {
		if store.Node == node.ID && store.Shared() {
			s.Retired = append(s.Retired, store.ID)
		}
		return store.Node == node.ID
	})
	s.indexStores()
	s.spreadGroups(now)
	// With no other broker to take them, the node itself must begin from the tier's copy if it returns.
	for at, owner := range s.GroupOwners {
		if owner == node.ID {
			s.rewindGroups(Index(at), now)
			s.giveGroups(Index(at), owner)
		}
	}
}
