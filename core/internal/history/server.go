package history

import (
	"container/list"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/catalog"
	"github.com/sluice/sluice/internal/bell"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

// requestsMax are under way at once. A broker whose request is refused reads the tier itself.
const requestsMax = 1024

var markServed = cover.New("history: a node serves a block")

// Server answers brokers. Half its memory is for blocks being loaded, and half for those that were.
type Server struct {
	env    env.Env
	reader *catalog.Reader
	limit  int64

	requests      int
	loading, kept int64
	room          bell.Bell
	blocks        map[blockName]*cached
	// recent has the latest block to be read in front.
	recent list.List
}

type blockName struct {
	object meta.ObjectName
	at     int64
}

type cached struct {
	name    blockName
	bytes   int64
	batches []batch.Batch
	loaded  bell.Bell
	// element is nil while it is being loaded.
	element *list.Element
}

// NewServer returns a server that holds up to memoryBytes of blocks.
func NewServer(e env.Env, reader *catalog.Reader, memoryBytes int64) *Server {
	return &Server{env: e, reader: reader, limit: memoryBytes / 2, blocks: map[blockName]*cached{}}
}

// Serve calls done with the answer, perhaps at once.
func (s *Server) Serve(data []byte, done func(answer [][]byte)) {
	r, err := decodeRequest(data)
	if err != nil || s.requests == requestsMax {
		done(nil)
		return
	}
	s.requests++
	s.env.Tasks.Go(func(t *env.Task) {
		answer := s.answer(t, r)
		s.requests--
		done(answer)
	})
}

func (s *Server) answer(t *env.Task, r request) [][]byte {
	at, found, err := s.reader.Find(t, r.key, r.bound)
	if err != nil || !found || at.PassedOver {
		return nil
	}
	answer := [][]byte{encodeRow(at.Row)}
	if !r.load {
		return answer
	}
	batches := s.load(t, at)
	if len(batches) == 0 {
		return nil
	}
	markServed.Hit()
	for _, b := range batches {
		answer = append(answer, b)
	}
	return answer
}

// load lets readers of one block share it.
func (s *Server) load(t *env.Task, at catalog.Location) []batch.Batch {
	name := blockName{at.Object, at.At}
	if b := s.blocks[name]; b != nil {
		if b.element == nil {
			b.loaded.Wait(t)
		} else {
			s.recent.MoveToFront(b.element)
		}
		return b.batches
	}
	b := &cached{name: name, bytes: at.Decoded + 512}
	s.blocks[name] = b
	for s.loading > 0 && s.loading+b.bytes > s.limit {
		s.room.Wait(t)
	}
	s.loading += b.bytes
	batches, err := s.reader.Load(t, at)
	s.loading -= b.bytes
	s.room.Ring(s.env.Clock)
	b.loaded.Ring(s.env.Clock)
	if err != nil {
		delete(s.blocks, name)
		return nil
	}
	b.batches, b.element = batches, s.recent.PushFront(b)
	for s.kept += b.bytes; s.kept > s.limit; {
		oldest := s.recent.Remove(s.recent.Back()).(*cached)
		delete(s.blocks, oldest.name)
		s.kept -= oldest.bytes
	}
	return batches
}
