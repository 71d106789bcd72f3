package group

import "math"

// State is where a group is in its cycle. The numbers are stored.
type State int8

// A classic group goes round these in order, and any state with members can go back to PreparingRebalance.
const (
	Empty               State = 0
	PreparingRebalance  State = 1 // waiting for the members to join
	CompletingRebalance State = 2 // waiting for the leader's assignment
	Stable              State = 3
	// Dead describes a group that does not exist.
	Dead State = 4
	// Under the consumer protocol, a group is in these two between Empty and Stable.
	Assigning   State = 5 // working out the members' targets
	Reconciling State = 6 // waiting for members to reach them
)

// String gives Kafka's name for the state.
func (s State) String() string {
	return [...]string{"Empty", "PreparingRebalance", "CompletingRebalance", "Stable", "Dead", "Assigning", "Reconciling"}[s]
}

// Generation counts the rebalances of a classic group. Under the consumer protocol it is an epoch.
type Generation int32

// next is always positive, since the others mean "not a member".
func (g Generation) next() Generation { return g%math.MaxInt32 + 1 }

// NoGeneration is claimed by whoever is not a member.
const NoGeneration Generation = -1
