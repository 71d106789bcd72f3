package core

import (
	"io"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/block"
	"github.com/sluice/sluice/core/internal/catalog"
	"github.com/sluice/sluice/core/internal/history"
	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/core/internal/stranded"
	"github.com/sluice/sluice/core/internal/tier"
	"github.com/sluice/sluice/internal/meta"
)

// History serves the cold reads that brokers forward to it.
type History struct{ server *history.Server }

// NewHistory returns a history node's server, which draws on the whole memory budget.
func NewHistory(e env.Env, config Config, master meta.Master, remote *Tier) *History {
	reader := catalog.NewReader(e, master.State(), remote.Bucket, config.MemoryBytes/8)
	reader.Workers = 2 * config.ColdWorkers
	return &History{history.NewServer(e, reader, config.MemoryBytes/2)}
}

// Serve calls done with the answer to a broker's request, perhaps at once.
func (h *History) Serve(request []byte, done func(answer [][]byte)) { h.server.Serve(request, done) }

// Archiver copies topics of other clusters into the tier.
type Archiver struct{ tier *tier.Tier }

// StartArchiver copies the partitions that the master gives this node, until Stop.
func StartArchiver(e env.Env, config Config, master meta.Master, remote *Tier, upstreams env.Upstreams) *Archiver {
	a := &Archiver{tier.New(e, remote.config(config, master, memory.Split(config.MemoryBytes)))}
	a.tier.Archive(upstreams)
	return a
}

// Stop abandons what has not been committed, which the next archiver copies again.
func (a *Archiver) Stop() { a.tier.Stop() }

// StrandedSuffix ends the names of the files in a data directory that hold stranded records: those
// that the disk still had when their partition went on without it.
const StrandedSuffix = stranded.Suffix

// ReadStranded shows visit each record of such a file, with its topic's name.
func ReadStranded(file io.Reader, visit func(topic string, record Record) error) error {
	return stranded.Read(file, func(head stranded.Head, b batch.Batch) (err error) {
		malformed := block.Records(b, func(r block.Record) bool {
			err = visit(head.Topic, exported(meta.Key{Index: head.Partition}, r))
			return err == nil
		})
		if err != nil {
			return err
		}
		return malformed
	})
}
