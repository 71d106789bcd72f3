package inspect

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/internal/inspection"
	"github.com/sluice/sluice/internal/units"
)

type report interface {
	tables() []*terminal.Table
	// verdict is nil if all is sound.
	verdict() error
}

func size(bytes int64) string { return units.Bytes(bytes).Rounded() }

func moment(t time.Time) string { return t.UTC().Format(time.RFC3339) }

type directory inspection.Directory

func (d directory) tables() (tables []*terminal.Table) {
	summary := terminal.NewTable()
	if d.Node != 0 {
		summary.Row("Node", d.Node)
		summary.Row("Cluster", d.Cluster)
	}
	if m := d.Metadata; m != nil {
		summary.Row("Metadata", fmt.Sprintf("%s, %s, %d in the loss ledger", terminal.Count(m.Nodes, "node"), terminal.Count(m.Topics, "topic"), m.Losses))
	} else {
		summary.Row("Metadata", "not in this directory, so topics are shown by their ids")
	}
	stores := terminal.NewTable("STORE", "SEGMENTS", "SIZE", "STATE")
	partitions := terminal.NewTable("STORE", "TOPIC", "PARTITION", "FIRST-OFFSET", "LAST-OFFSET", "TIER-END", "RECORDS", "SIZE", "FROM", "TO")
	damage := terminal.NewTable("DAMAGED-FILE", "AT", "BYTES")
	for _, s := range d.Stores {
		state := "sound"
		if len(s.Damage) > 0 {
			state = "damaged"
		}
		stores.Row(s.Name, s.Segments, size(s.Bytes), cmp.Or(s.Problem, state))
		for _, p := range s.Partitions {
			uploaded := ""
			if p.TierEnd != nil {
				uploaded = fmt.Sprint(*p.TierEnd)
			}
			partitions.Row(s.Name, p.Topic, p.Partition, p.FirstOffset, p.LastOffset, uploaded, p.Records, size(p.Bytes), moment(p.From), moment(p.To))
		}
		for _, hole := range s.Damage {
			length := "unknown"
			if hole.Bytes > 0 {
				length = fmt.Sprint(hole.Bytes)
			}
			damage.Row(hole.File, hole.Offset, length)
		}
	}
	return terminal.WithRows(summary, stores, partitions, damage)
}

func (d directory) verdict() error {
	faulty := 0
	for _, s := range d.Stores {
		if s.Problem != "" || len(s.Damage) > 0 {
			faulty++
		}
	}
	if faulty == 0 {
		return nil
	}
	return fmt.Errorf("%s cannot be read in full: a broker does not start on a newer format; "+
		"after damage it takes what it can from the tier or a journal's other copy, and enters the rest in the loss ledger",
		terminal.Count(faulty, "store"))
}

type object inspection.Object

var kinds = map[string]string{"blocks": "blocks of records", "page": "a page of the catalog", "dictionary": "a topic's dictionary", "groups": "a copy of groups' offsets"}

func (o object) tables() []*terminal.Table {
	summary, entries := terminal.NewTable(), terminal.NewTable("LISTS")
	summary.Row("Holds", kinds[o.Kind])
	summary.Row("Size", size(o.Bytes))
	blocks := terminal.NewTable("TOPIC-ID", "PARTITION", "FIRST-OFFSET", "LAST-OFFSET", "LATEST", "AT", "SIZE", "PLAIN", "STATE")
	for _, b := range o.Blocks {
		state := cmp.Or(b.Problem, "sound")
		if o.Kind == "page" {
			state = "elsewhere"
		}
		blocks.Row(b.TopicID, b.Partition, b.FirstOffset, b.LastOffset, moment(b.Latest), b.At, size(b.Bytes), size(b.PlainBytes), state)
	}
	for _, name := range o.Entries {
		entries.Row(name)
	}
	return terminal.WithRows(summary, blocks, entries)
}

func (o object) verdict() error {
	faulty := 0
	for _, b := range o.Blocks {
		if b.Problem != "" {
			faulty++
		}
	}
	if faulty == 0 {
		return nil
	}
	return fmt.Errorf("%s cannot be read: 'sluice tier verify' has the broker mend or report that", terminal.Count(faulty, "block"))
}
