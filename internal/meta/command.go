package meta

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
)

// Master is a node's view of the masters.
type Master interface {
	// State is always the same pointer, and so is each topic and partition for as long as it
	// exists. It holds every command whose proposer has been told.
	State() *State
	// Propose calls done, later and on the loop, once the command has been applied or can no
	// longer be. Commands of one proposer apply in order.
	Propose(command Command, done func(Result, error))
	// Subscribe has changed called for each topic of a Result, before the proposer is told.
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
	// ErrUnavailable leaves the outcome unknown: the command may still be applied.
	ErrUnavailable = errors.New("the master cannot record changes")
	// ErrNoMaster is that, for want of a majority of the masters.
	ErrNoMaster = fmt.Errorf("%w: no master answers", ErrUnavailable)
	// ErrNotSent is ErrNoMaster for a command that never left the node, and so will never be applied.
	ErrNotSent = fmt.Errorf("%w, so the change was not sent", ErrNoMaster)
	// ErrForgotten means that the command has been dealt with, and only the state shows how.
	ErrForgotten = errors.New("the outcome of the change is not known")
	// ErrOutOfTurn is a command that was sent twice, overtook another, or outlived its process.
	ErrOutOfTurn = errors.New("the command is out of turn")
)

// Command is one change. After the first five, the fields that are set make up one kind of change.
type Command struct {
	Version int `json:"version"`
	// By is the node that proposed it, and Number its place in that one's session. The masters'
	// own commands have neither.
	By       NodeID    `json:"by,omitempty"`
	Proposer uint64    `json:"proposer,omitempty"`
	Number   uint64    `json:"number,omitempty"`
	Time     Timestamp `json:"time,omitempty"`

	Found    *ClusterID `json:"found,omitempty"`
	Join     *Join      `json:"join,omitempty"`
	Register *Register  `json:"register,omitempty"`
	Leave    NodeID     `json:"leave,omitempty"`
	Observed *Observed  `json:"observed,omitempty"`
	Health   []Health   `json:"health,omitempty"`
	// Voters is all the masters, after their set has changed.
	Voters  []Home   `json:"voters,omitempty"`
	SetMode *SetMode `json:"set_mode,omitempty"`
	Remove  *Remove  `json:"remove,omitempty"`
	Tune    *Tune    `json:"tune,omitempty"`

	ControlGroup *ControlGroup `json:"control_group,omitempty"`

	Drain    *Drain       `json:"drain,omitempty"`
	Assign   []Assignment `json:"assign,omitempty"`
	Move     []Move       `json:"move,omitempty"`
	Failover *Failover    `json:"failover,omitempty"`
	Fail     *Fail        `json:"fail,omitempty"`
	Salvaged *Salvaged    `json:"salvaged,omitempty"`

	MarkFormatted  StoreID        `json:"mark_formatted,omitempty"`
	CreateTopic    *CreateTopic   `json:"create_topic,omitempty"`
	DeleteTopic    *TopicID       `json:"delete_topic,omitempty"`
	AddPartitions  *AddPartitions `json:"add_partitions,omitempty"`
	Configure      *Configure     `json:"configure,omitempty"`
	GrantProducers ProducerID     `json:"grant_producers,omitempty"`
	Access         *ChangeAccess  `json:"access,omitempty"`

	Flow       *FlowChange `json:"flow,omitempty"`
	FlowReport *FlowReport `json:"flow_report,omitempty"`

	Trim         []Mark   `json:"trim,omitempty"`
	RaiseCeiling []Mark   `json:"raise_ceiling,omitempty"`
	Evict        []Mark   `json:"evict,omitempty"`
	Reopen       []Reopen `json:"reopen,omitempty"`
	Report       []Loss   `json:"report,omitempty"`

	Acknowledge *Acknowledge `json:"acknowledge,omitempty"`

	// Attach records that the tier is now remote.
	Attach        bool         `json:"attach,omitempty"`
	Upload        *Upload      `json:"upload,omitempty"`
	Patch         *Split       `json:"patch,omitempty"`
	AddDictionary *ObjectName  `json:"add_dictionary,omitempty"`
	SaveGroups    *SaveGroups  `json:"save_groups,omitempty"`
	Rearrange     *Rearrange   `json:"rearrange,omitempty"`
	Deleted       []ObjectName `json:"deleted,omitempty"`
	// BeginEra is the era that a sweep is about to begin.
	BeginEra Era `json:"begin_era,omitempty"`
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
	// Topic is the topic that the command named, if it named one.
	Topic TopicID
	// Changed is each topic that was created, altered, deleted or placed anew. The zero id among
	// them stands for the nodes, their directories and settings, and the group partitions.
	Changed []TopicID
	// FirstProducer begins the ids of a GrantProducers.
	FirstProducer ProducerID
	// Revoked is the ACLs that a ChangeAccess deleted.
	Revoked []ACL
	// Acknowledged counts the entries that an Acknowledge has changed.
	Acknowledged int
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

// Interactive reports whether a client or an operator waits for the command, and would rather
// hear that no master answers than wait for one.
func (c Command) Interactive() bool {
	return c.Access != nil || c.CreateTopic != nil || c.DeleteTopic != nil || c.AddPartitions != nil || c.Configure != nil || c.GrantProducers > 0 ||
		c.SetMode != nil || c.Remove != nil || c.Tune != nil || c.Drain != nil || c.Assign != nil || c.Fail != nil || c.Acknowledge != nil || c.Trim != nil ||
		c.ControlGroup != nil || c.Flow != nil
}

// Apply carries out a command. If it returns an error, nothing but the session has changed.
func (s *State) Apply(c Command) (result Result, err error) {
	if c.Number != 0 && !s.admit(c) {
		return Result{}, ErrOutOfTurn
	}
	s.touched = nil
	switch {
	case c.CreateTopic != nil:
		result.Topic, err = s.createTopic(*c.CreateTopic, c.Time)
	case c.Access != nil:
		result.Revoked, err = s.changeAccess(*c.Access, c.Time)
	case c.DeleteTopic != nil:
		result.Topic, err = *c.DeleteTopic, s.deleteTopic(*c.DeleteTopic)
	case c.AddPartitions != nil:
		result.Topic, err = c.AddPartitions.Topic, s.addPartitions(*c.AddPartitions)
	case c.Configure != nil:
		result.Topic, err = c.Configure.Topic, s.configure(*c.Configure)
	case c.ControlGroup != nil:
		err = s.controlGroup(*c.ControlGroup)
	case c.Flow != nil:
		err = s.changeFlow(*c.Flow)
	case c.FlowReport != nil:
		s.reportFlow(*c.FlowReport, c.By)
	case c.Acknowledge != nil:
		result.Acknowledged, err = s.acknowledge(*c.Acknowledge)
	case c.GrantProducers > 0:
		result.FirstProducer = s.NextProducer
		s.NextProducer += c.GrantProducers
	default:
		s.applyToPartitions(c)
		err = errors.Join(s.applyToNodes(c), s.applyToCatalog(c))
	}
	if err != nil {
		return Result{}, err
	}
	s.boundLedger()
	result.Changed, s.touched = s.touched, nil
	return result, nil
}

func (s *State) touch(id TopicID) {
	if len(s.touched) == 0 || s.touched[len(s.touched)-1] != id {
		s.touched = append(s.touched, id)
	}
}

func (s *State) applyToNodes(c Command) (err error) {
	switch {
	case c.Found != nil && s.Cluster == (ClusterID{}):
		s.Cluster = *c.Found
	case c.Join != nil:
		err = s.join(*c.Join, c.Time)
	case c.Register != nil:
		s.register(*c.Register, c.Time)
	case c.Leave != 0:
		s.leave(c.Leave, c.Time)
	case c.Observed != nil:
		s.observe(*c.Observed, c.Time)
	case c.Voters != nil:
		s.setVoters(c.Voters)
	case c.SetMode != nil:
		err = s.setMode(*c.SetMode, c.Time)
	case c.Remove != nil:
		err = s.remove(*c.Remove, c.Time)
	case c.Tune != nil:
		err = s.tune(*c.Tune)
	case c.Drain != nil:
		err = s.drain(*c.Drain)
	case c.Assign != nil:
		s.assignAll(c.Assign)
	case c.Failover != nil:
		s.failOver(*c.Failover, c.Time)
	case c.Fail != nil:
		err = s.fail(*c.Fail, c.Time)
	default:
		s.noteHealth(c.Health)
		return nil
	}
	s.touch(Shared)
	return err
}

func (s *State) applyToCatalog(c Command) error {
	switch catalog := &s.Catalog; {
	case c.Attach:
		catalog.Remote = true
	case c.Upload != nil:
		return s.upload(*c.Upload, c.By)
	case c.Patch != nil:
		return catalog.patch(*c.Patch)
	case c.AddDictionary != nil:
		return s.addDictionary(*c.AddDictionary)
	case c.SaveGroups != nil:
		return s.saveGroups(*c.SaveGroups, c.By, c.Time)
	case c.Rearrange != nil:
		return catalog.rearrange(*c.Rearrange)
	case c.Deleted != nil:
		catalog.forget(c.Deleted)
	case c.BeginEra > catalog.Era:
		catalog.Era = c.BeginEra
	}
	return nil
}

// owned gives nil unless the node owns the partition, so that one that has been replaced can do
// nothing to it. An archived partition is in the care of an archiver too.
func (s *State) owned(key Key, by NodeID) *Partition {
	if partition := s.Partition(key); partition != nil && (by == 0 || partition.Node == by || s.ArchiverOf(key) == by) {
		return partition
	}
	return nil
}

// applyToPartitions passes over partitions that were deleted or moved since the command was proposed.
func (s *State) applyToPartitions(c Command) {
	for _, mark := range c.Trim {
		if partition := s.owned(mark.Key, c.By); partition != nil {
			if partition.trim(mark.Offset); c.By != 0 && partition.Node != c.By {
				s.touch(mark.Key.Topic)
			}
		}
	}
	for _, mark := range c.RaiseCeiling {
		if partition := s.owned(mark.Key, c.By); partition != nil {
			partition.Ceiling = max(partition.Ceiling, mark.Offset+CeilingSpan)
		}
	}
	for _, mark := range c.Evict {
		if partition := s.owned(mark.Key, c.By); partition != nil && min(mark.Offset, partition.Tier.End) > partition.Tier.Local {
			partition.Tier.Local, partition.Tier.Unsecured = min(mark.Offset, partition.Tier.End), false
		}
	}
	for _, reopen := range c.Reopen {
		if partition := s.owned(reopen.Loss.Key, c.By); partition != nil {
			s.reopen(partition, reopen)
		}
	}
	for _, loss := range c.Report {
		if s.owned(loss.Key, c.By) != nil {
			s.enter(loss)
		}
	}
	if c.Move != nil {
		s.move(c.Move, c.By)
		s.touch(Shared)
	}
	if c.Salvaged != nil {
		s.salvaged(*c.Salvaged)
	}
	if store := s.Store(c.MarkFormatted); store != nil {
		store.Formatted = true
		s.touch(store.Topic)
	}
}

func (s *State) reopen(partition *Partition, r Reopen) {
	resume := r.Loss.Offsets.Last + 1
	if resume <= partition.Current().Resume {
		return
	}
	partition.beginEpoch(1, max(r.End, partition.Tier.End), resume)
	partition.Ceiling = max(partition.Ceiling, resume+CeilingSpan)
	s.enter(r.Loss)
}

// Propose waits for the outcome of a command.
func Propose(t *env.Task, master Master, command Command) (Result, error) {
	return env.Await(t, func(done func(Result, error)) { master.Propose(command, done) })
}
