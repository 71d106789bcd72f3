package meta

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/sluice/sluice/internal/assert"
)

// Master is a broker's view of the master.
type Master interface {
	// State is always the same pointer. It holds every command whose proposer has been told.
	State() *State
	// Propose calls done, later and on the loop, once the command has been applied or can no
	// longer be. Commands of one proposer apply in order.
	Propose(command Command, done func(Result, error))
	// Subscribe has changed called after each command that creates, alters or deletes a topic
	// or makes one of its stores usable, before the proposer is told.
	Subscribe(changed func(TopicID))
}

// Vault is the master's journal in the bucket, from which alone a cluster can be restored.
type Vault interface {
	// Secure calls done, later and on the loop, once the bucket has every command applied so far.
	// It waits out an outage. An error means that the bucket never will.
	Secure(done func(error))
}

// Why a command was refused.
var (
	ErrTopicExists  = errors.New("the topic already exists")
	ErrUnknownTopic = errors.New("the topic does not exist")
	ErrPartitions   = errors.New("invalid number of partitions")
	ErrNoStore      = errors.New("no data directory can take the partitions")
	// ErrUnavailable leaves the outcome unknown.
	ErrUnavailable = errors.New("the master cannot record changes")
)

// Command is one change. Exactly one field other than Version is set.
type Command struct {
	Version        int            `json:"version"`
	Found          *ClusterID     `json:"found,omitempty"`
	Register       *Register      `json:"register,omitempty"`
	MarkFormatted  StoreID        `json:"mark_formatted,omitempty"`
	CreateTopic    *CreateTopic   `json:"create_topic,omitempty"`
	DeleteTopic    *TopicID       `json:"delete_topic,omitempty"`
	AddPartitions  *AddPartitions `json:"add_partitions,omitempty"`
	Configure      *Configure     `json:"configure,omitempty"`
	Trim           []Mark         `json:"trim,omitempty"`
	RaiseCeiling   []Mark         `json:"raise_ceiling,omitempty"`
	Reopen         []Reopen       `json:"reopen,omitempty"`
	Report         []Loss         `json:"report,omitempty"`
	GrantProducers ProducerID     `json:"grant_producers,omitempty"`

	// Attach records that the tier is now remote.
	Attach        bool         `json:"attach,omitempty"`
	Upload        *Upload      `json:"upload,omitempty"`
	AddDictionary *ObjectName  `json:"add_dictionary,omitempty"`
	SaveGroups    *SaveGroups  `json:"save_groups,omitempty"`
	Rearrange     *Rearrange   `json:"rearrange,omitempty"`
	Deleted       []ObjectName `json:"deleted,omitempty"`
	// BeginEra is the era that a sweep is about to begin.
	BeginEra Era    `json:"begin_era,omitempty"`
	Evict    []Mark `json:"evict,omitempty"`
	Drain    *Drain `json:"drain,omitempty"`
	Move     []Move `json:"move,omitempty"`
}

// Register announces a broker and the shared stores of the data directories that it has now.
type Register struct {
	Broker Broker    `json:"broker"`
	Stores []StoreID `json:"stores"`
}

// Mark is an offset of a partition: its new start in Trim, its next offset in RaiseCeiling, the
// start of its local copy in Evict.
type Mark struct {
	Key    Key    `json:"key"`
	Offset Offset `json:"offset"`
}

// Reopen resumes a partition after Loss under a new epoch and a new ceiling.
type Reopen struct {
	// End follows the last record that survived.
	End  Offset `json:"end"`
	Loss Loss   `json:"loss"`
}

// Result is what a command gave.
type Result struct {
	// Topic is the topic that changed, if one did.
	Topic TopicID
	// FirstProducer begins the ids of a GrantProducers.
	FirstProducer ProducerID
}

// Encode returns the command as it is logged.
func (c Command) Encode() []byte {
	c.Version = formatVersion
	data, err := json.Marshal(c)
	assert.NoError(err, "a command is plain data")
	return data
}

// DecodeCommand reads a logged command.
func DecodeCommand(data []byte) (c Command, err error) {
	err = decode(data, &c, &c.Version)
	return c, err
}

// Apply carries out a command. If it returns an error, nothing has changed.
func (s *State) Apply(c Command) (Result, error) {
	switch {
	case c.Found != nil:
		if s.Cluster == (ClusterID{}) {
			s.Cluster = *c.Found
		}
	case c.Register != nil:
		s.register(*c.Register)
	case c.MarkFormatted != 0:
		if store := s.Store(c.MarkFormatted); store != nil {
			store.Formatted = true
			return Result{Topic: store.Topic}, nil
		}
	case c.CreateTopic != nil:
		return s.createTopic(*c.CreateTopic)
	case c.DeleteTopic != nil:
		return s.deleteTopic(*c.DeleteTopic)
	case c.AddPartitions != nil:
		return s.addPartitions(*c.AddPartitions)
	case c.Configure != nil:
		return s.configure(*c.Configure)
	case c.GrantProducers > 0:
		s.NextProducer += c.GrantProducers
		return Result{FirstProducer: s.NextProducer - c.GrantProducers}, nil
	case c.Drain != nil:
		return Result{}, s.drain(*c.Drain)
	default:
		s.applyToPartitions(c)
		return Result{}, s.applyToCatalog(c)
	}
	return Result{}, nil
}

func (s *State) applyToCatalog(c Command) error {
	switch catalog := &s.Catalog; {
	case c.Attach:
		catalog.Remote = true
	case c.Upload != nil:
		return s.upload(*c.Upload)
	case c.AddDictionary != nil:
		return s.addDictionary(*c.AddDictionary)
	case c.SaveGroups != nil:
		return catalog.saveGroups(*c.SaveGroups)
	case c.Rearrange != nil:
		return catalog.rearrange(*c.Rearrange)
	case c.Deleted != nil:
		catalog.forget(c.Deleted)
	case c.BeginEra > catalog.Era:
		catalog.Era = c.BeginEra
	}
	return nil
}

// applyToPartitions passes over partitions that were deleted since the command was proposed.
func (s *State) applyToPartitions(c Command) {
	for _, mark := range c.Trim {
		if partition := s.Partition(mark.Key); partition != nil {
			partition.trim(mark.Offset)
		}
	}
	for _, mark := range c.RaiseCeiling {
		if partition := s.Partition(mark.Key); partition != nil {
			partition.Ceiling = max(partition.Ceiling, mark.Offset+CeilingSpan)
		}
	}
	for _, mark := range c.Evict {
		if partition := s.Partition(mark.Key); partition != nil {
			partition.Tier.Local = max(partition.Tier.Local, min(mark.Offset, partition.Tier.End))
		}
	}
	for _, move := range c.Move {
		s.move(move)
	}
	for _, reopen := range c.Reopen {
		s.reopen(reopen)
	}
	for _, loss := range c.Report {
		s.enter(loss)
	}
	s.boundLedger()
}

func (s *State) reopen(r Reopen) {
	partition, resume := s.Partition(r.Loss.Key), r.Loss.Offsets.Last+1
	if partition == nil || resume <= partition.Current().Resume {
		return
	}
	partition.Epochs = append(partition.Epochs, EpochChange{Epoch: partition.Current().Epoch + 1, End: max(r.End, partition.Tier.End), Resume: resume})
	partition.Ceiling = max(partition.Ceiling, resume+CeilingSpan)
	s.enter(r.Loss)
}

func (s *State) register(r Register) {
	node := r.Broker.ID
	if known := s.Broker(node); known != nil {
		*known = r.Broker
	} else {
		s.Brokers = append(s.Brokers, &r.Broker)
	}
	for _, id := range r.Stores {
		if s.Store(id) == nil {
			s.Stores = append(s.Stores, &Store{ID: id, Node: node, Directory: id, Formatted: true})
		}
	}
	for _, store := range s.Stores {
		if store.Node == node {
			store.Absent = !slices.Contains(r.Stores, store.Directory)
		}
	}
	s.placeHomeless()
	if s.GroupOwners == nil {
		s.GroupOwners = slices.Repeat([]NodeID{node}, GroupPartitions)
	}
}
