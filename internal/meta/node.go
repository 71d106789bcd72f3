package meta

// Home names a node together with the disk that holds its metadata. It is also its raft id, so a
// node that comes back on a blank disk is a stranger to the log, and cannot vote on what it forgot.
type Home uint64

// NewHome joins a node's id with chance.
func NewHome(node NodeID, random uint64) Home { return Home(random<<32 | uint64(uint32(node))) }

// Node is the node whose home it is.
func (h Home) Node() NodeID { return NodeID(uint32(h)) }

// Presence is what the master has seen of a node.
//
//	joining -> up <-> offline -> lost -> removed
//
// A node that starts is joining from any of them but the last, until it has recovered its disks.
type Presence string

// The presences.
const (
	Joining Presence = "joining"
	Up      Presence = ""
	Offline Presence = "offline"
	Lost    Presence = "lost"
	Removed Presence = "removed"
)

// Mode is what the operator wants of a broker. It lasts through restarts, and any can follow any.
type Mode string

// The modes.
const (
	Online    Mode = ""
	ReadOnly  Mode = "read-only"
	WriteOnly Mode = "write-only"
	Draining  Mode = "draining"
)

// Broker is a node of the cluster, whichever roles it has.
type Broker struct {
	ID NodeID `json:"id"`
	// Host and Port are what clients are given, and Peer what other nodes are.
	Host  string `json:"host"`
	Port  int32  `json:"port"`
	Peer  string `json:"peer,omitempty"`
	Roles Roles  `json:"roles,omitempty"`
	Home  Home   `json:"home,omitempty"`
	Session
	// Listeners are what the clients of its other listeners are given.
	Listeners []Listener `json:"listeners,omitempty"`

	Presence Presence `json:"presence,omitempty"`
	Mode     Mode     `json:"mode,omitempty"`
	// Stopping means that it is about to stop, and hands over whatever would otherwise fail over.
	Stopping bool `json:"stopping,omitempty"`
	// Voter means that it is one of the masters, and Demoted that the operator has removed it from them.
	Voter   bool `json:"voter,omitempty"`
	Demoted bool `json:"demoted,omitempty"`
	// Settings override the cluster's, which override the node's flags.
	Settings map[string]string `json:"settings,omitempty"`
}

// Session is one process of a node. Only the latest can change anything.
type Session struct {
	// Boot counts the node's sessions, and Proposer is random for each.
	Boot     int64  `json:"boot,omitempty"`
	Proposer uint64 `json:"proposer,omitempty"`
	// Proposed is the number of its last command that was taken.
	Proposed uint64 `json:"proposed,omitempty"`
}

// Alive reports whether the master has heard from the node lately. The node may be nil.
func (b *Broker) Alive() bool { return b != nil && (b.Presence == Up || b.Presence == Joining) }

// Serves reports whether the node is ready for work in a role. The node may be nil.
func (b *Broker) Serves(role Roles) bool { return b != nil && b.Presence == Up && b.Roles.Has(role) }

// takesWork reports whether it may be given more partitions or groups.
func (b *Broker) takesWork() bool {
	return b.Serves(BrokerRole) && !b.Stopping && (b.Mode == Online || b.Mode == WriteOnly)
}

// WantsVote reports whether the node should be one of the masters.
func (b *Broker) WantsVote() bool {
	return b != nil && b.Roles.Has(MasterRole) && !b.Demoted && b.Presence != Removed && b.Presence != Lost
}

// State is the one word for where the node is in its life.
func (b *Broker) State() string {
	switch {
	case b.Presence != Up:
		return string(b.Presence)
	case b.Mode != Online:
		return string(b.Mode)
	}
	return "online"
}

// Serving lists the nodes that are ready for work in a role, in order of id.
func (s *State) Serving(role Roles) (nodes []*Broker) {
	for _, node := range s.Brokers {
		if node.Serves(role) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// Clustered reports whether anything could ever reopen on another broker.
func (s *State) Clustered() bool {
	count := 0
	for _, node := range s.Brokers {
		if node.Roles.Has(BrokerRole) && node.Presence != Removed {
			if count++; count > 1 {
				return true
			}
		}
	}
	return false
}
