package cold

import (
	"errors"
	"slices"
	"sort"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/block"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

const (
	// aheadMax is the most blocks that one stream has loaded or is loading.
	aheadMax = 32
	// A stream that nobody has read from for idleAfter gives its blocks up.
	idleAfter  = 5 * time.Second
	tickPeriod = time.Second
)

// ErrAgain is a load's way to have its piece planned anew, with no error for the consumer.
var ErrAgain = errors.New("the piece must be planned again")

var (
	markAhead   = cover.New("cold: a block is loaded ahead")
	markShared  = cover.New("cold: readers share a block")
	markWaiting = cover.New("cold: a reader waits for memory")
)

// Request is one read of a partition.
type Request struct {
	Key    meta.Key
	Origin Origin
	// From is the first offset wanted, and Stop the first that must not be given.
	From, Stop meta.Offset
	Limit      int
}

// streams is the part of a Cache that follows its readers.
type streams struct {
	byID    map[streamID]*stream
	all     []*stream
	readers map[source.Reader]*reader
	// waiting lists the streams whose very next block has no room, longest first.
	waiting []*stream
	// crowded means that one of them is within its reader's share, so nobody may load ahead.
	crowded          bool
	ticking, rousing bool
}

func newStreams() streams {
	return streams{byID: map[streamID]*stream{}, readers: map[source.Reader]*reader{}}
}

type streamID struct {
	reader source.Reader
	key    meta.Key
}

type reader struct {
	streams int
	claimed int64
	// waits means that one of its streams does, so the others may not load ahead.
	waits bool
}

// stream is one reader's way through one partition.
type stream struct {
	streamID
	origin  Origin
	account *reader
	// at is the next offset that it wants, and claims the blocks from there on, in order.
	at      meta.Offset
	claims  []*loaded
	claimed int64
	touched env.Instant
	err     error
	// hungry means that its last read gave nothing.
	hungry bool
	// sparse means that its reader skips blocks, so none is loaded ahead.
	sparse bool

	// piece is planned for the offset planned, and has yet to find room.
	piece                   *Piece
	planned                 meta.Offset
	planning, waits, closed bool
}

// Read adds to reply what is in memory from the request's offset on, and loads what follows.
func (c *Cache) Read(request Request, reply *source.Reply) (records source.Records, err error) {
	s := c.streamFor(streamID{reply.Reader, request.Key}, request.Origin)
	s.touched, s.sparse = c.env.Clock.Now(), reply.Sparse
	c.seek(s, request.From)
	if err, s.err = s.err, nil; err != nil {
		return source.Records{}, err
	}
	next := request.From
	for b := c.blockAt(s.key, next); b != nil && b.ready && next < request.Stop; b = c.blockAt(s.key, next) {
		if next = b.give(request, next, reply, &records); next < b.to {
			break
		}
	}
	reply.Claim(records.Bytes)
	s.hungry = records.Bytes == 0
	if c.seek(s, next); s.hungry || !s.sparse {
		c.pump(s)
	}
	return records, nil
}

// give returns the offset up to which the block has been given.
func (b *loaded) give(request Request, from meta.Offset, reply *source.Reply, records *source.Records) meta.Offset {
	held := false
	for _, whole := range b.batches[sort.Search(len(b.batches), func(i int) bool { return b.batches[i].End() > from }):] {
		if whole.Base() >= b.to {
			break
		}
		// Only merged batches, which are never compressed, can reach across a gap or a start.
		part := whole
		if whole.Codec() == batch.Uncompressed && (whole.Base() < from || whole.End() > request.Stop) {
			part = block.Clip(whole, from, request.Stop)
		}
		if whole.Base() >= request.Stop || part == nil || !reply.Allows(records.Bytes, len(part), request.Limit) {
			return from
		}
		if !held {
			b.retain()
			reply.Hold(b)
			held = true
		}
		records.Parts, records.Bytes, from = append(records.Parts, part), records.Bytes+len(part), part.End()
		if from < whole.End() {
			return from
		}
	}
	return max(from, b.to)
}

func (c *Cache) streamFor(id streamID, origin Origin) *stream {
	s := c.byID[id]
	if s != nil && s.origin == origin {
		return s
	}
	if s != nil {
		c.end(s)
	}
	if c.readers[id.reader] == nil {
		c.readers[id.reader] = new(reader)
	}
	s = &stream{streamID: id, origin: origin, account: c.readers[id.reader]}
	s.account.streams++
	c.byID[id], c.all = s, append(c.all, s)
	if !c.ticking {
		c.ticking = true
		c.env.Clock.After(tickPeriod, c.tick)
	}
	return s
}

// seek gives up the claims that do not lead on from offset.
func (c *Cache) seek(s *stream, offset meta.Offset) {
	if s.at != offset {
		s.at, s.err = offset, nil
	}
	for len(s.claims) > 0 && s.claims[0].to <= offset {
		c.unclaim(s, 0, 1)
	}
	if len(s.claims) > 0 && s.claims[0].from > offset {
		c.unclaim(s, 0, len(s.claims))
	}
	if at := slices.IndexFunc(s.claims, func(b *loaded) bool { return b.err != nil }); at >= 0 {
		// A load ahead that failed gets another try before the consumer hears of it.
		if err := s.claims[at].err; at == 0 && !errors.Is(err, ErrAgain) {
			s.err = err
		}
		c.unclaim(s, at, len(s.claims))
	}
}

func (c *Cache) unclaim(s *stream, from, to int) {
	for _, b := range s.claims[from:to] {
		s.claimed, s.account.claimed = s.claimed-b.bytes, s.account.claimed-b.bytes
		b.Release()
	}
	s.claims = slices.Delete(s.claims, from, to)
	c.rouse()
}

// share is one reader's memory. A quarter of all is left for blocks that replies still hold.
func (c *Cache) share() int64 { return c.config.MemoryBytes / 4 * 3 / int64(len(c.readers)) }

func (c *Cache) exceedsShare(s *stream) bool {
	return s.account.claimed > 0 && s.account.claimed+s.piece.cost() > c.share()
}

// pump claims blocks for a stream until it has its share.
func (c *Cache) pump(s *stream) {
	for !s.closed && !s.planning && s.err == nil {
		next, ahead := s.at, len(s.claims) > 0
		if ahead {
			next = s.claims[len(s.claims)-1].to
			if s.sparse || len(s.claims) == aheadMax || s.claimed+s.claims[0].bytes > c.share()/int64(s.account.streams) {
				return
			}
		}
		b := c.blockAt(s.key, next)
		switch {
		case b != nil && b.users > 0:
			markShared.Hit()
		case b != nil:
		case s.piece == nil || s.planned != next:
			c.planFor(s, next)
			return
		case s.waits:
			return // It keeps its place, or the order of a fetch's partitions would decide who starves.
		case !c.fits(s.piece) || c.exceedsShare(s) || ahead && (c.crowded || s.account.waits):
			if !ahead {
				markWaiting.Hit()
				s.waits, s.account.waits, c.waiting = true, true, append(c.waiting, s)
				c.crowded = c.crowded || !c.exceedsShare(s)
			}
			return
		default:
			if ahead {
				markAhead.Hit()
			}
			b, s.piece = c.begin(s.key, s.origin, next, s.piece), nil
		}
		b.retain()
		s.claims, s.claimed, s.account.claimed = append(s.claims, b), s.claimed+b.bytes, s.account.claimed+b.bytes
	}
}

func (c *Cache) planFor(s *stream, offset meta.Offset) {
	s.planning = true
	c.env.Clock.After(0, func() {
		c.env.Tasks.Go(func(t *env.Task) {
			piece, err := c.plan(t, s.key, s.origin, offset)
			s.planning, s.piece, s.planned = false, piece, offset
			switch {
			case piece != nil || offset < s.at || offset > s.at && len(s.claims) == 0:
				c.pump(s)
			case offset == s.at:
				// A fetch that has all there is, and waits for more, would read that again for ever.
				if s.err = err; s.hungry {
					s.origin.Loaded()
				}
			}
		})
	})
}

// rouse gives the waiting streams another try, once for all the room made in one batch of events.
func (c *Cache) rouse() {
	if c.rousing || len(c.waiting) == 0 {
		return
	}
	c.rousing = true
	c.env.Clock.After(0, func() {
		waiting := c.waiting
		c.rousing, c.crowded, c.waiting = false, false, nil
		for _, s := range waiting {
			s.waits, s.account.waits = false, false
		}
		for _, s := range waiting {
			if len(s.claims) == 0 {
				c.pump(s)
			}
		}
	})
}

// tick ends the streams whose readers have gone. A fetch that waits reads again when it is told
// to, which shows that its reader is still there.
func (c *Cache) tick() {
	now := c.env.Clock.Now()
	for _, s := range slices.Clone(c.all) {
		switch {
		case s.closed:
		case now.Sub(s.touched) >= idleAfter:
			c.end(s)
		case s.waits || len(s.claims) > 0 && !s.claims[0].ready:
			s.origin.Loaded()
		}
	}
	c.all = slices.DeleteFunc(c.all, func(s *stream) bool { return s.closed })
	if c.ticking = len(c.all) > 0; c.ticking {
		c.env.Clock.After(tickPeriod, c.tick)
	}
}

func (c *Cache) end(s *stream) {
	s.closed = true
	c.unclaim(s, 0, len(s.claims))
	delete(c.byID, s.streamID)
	if s.account.streams--; s.account.streams == 0 {
		delete(c.readers, s.reader)
	}
}
