package doctor

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/raid"
	"github.com/sluice/sluice/internal/units"
)

// report is what --json prints of one directory.
type report struct {
	Directory      string         `json:"directory"`
	Examined       string         `json:"examined"`
	FileSystem     string         `json:"file_system"`
	Device         *device        `json:"device"`
	Array          *array         `json:"array"`
	Measured       *figures       `json:"measured"`
	Caveats        []string       `json:"caveats"`
	Warnings       warnings       `json:"warnings"`
	Recommendation recommendation `json:"recommendation"`
}

type device struct {
	Name       string          `json:"name"`
	Label      string          `json:"label,omitempty"`
	Kind       raid.Kind       `json:"kind"`
	Bytes      int64           `json:"bytes"`
	WriteCache raid.WriteCache `json:"write_cache"`
	Rotational bool            `json:"rotational"`
	Details    string          `json:"details"`
	Below      []device        `json:"below,omitempty"`
}

type array struct {
	Level       env.RAIDLevel `json:"level"`
	Stated      bool          `json:"stated"`
	DataDisks   int           `json:"data_disks"`
	ChunkBytes  int64         `json:"chunk_bytes"`
	StripeBytes int64         `json:"stripe_bytes"`
	Degraded    bool          `json:"degraded"`
	Rebuilding  bool          `json:"rebuilding"`
}

type figures struct {
	DirectIO            bool    `json:"direct_io"`
	Syncs               int     `json:"syncs"`
	WriteSeconds        float64 `json:"write_seconds"`
	SyncSeconds         float64 `json:"sync_seconds"`
	WorstSyncSeconds    float64 `json:"worst_sync_seconds"`
	WriteBytesPerSecond int64   `json:"write_bytes_per_second"`
	Extents             int     `json:"extents"`
	AlignedExtents      int     `json:"aligned_extents"`
}

func (e examination) report() report {
	r := report{Directory: e.directory, Examined: e.examined, FileSystem: e.storage.FileSystem,
		Caveats: append([]string{}, e.storage.Caveats...), Warnings: e.warnings(), Recommendation: e.recommendation()}
	if e.storage.Device != nil {
		r.Device = new(describeDevice(*e.storage.Device))
	}
	a := e.storage.Array()
	if a.Level != env.NoRAID {
		r.Array = &array{Level: a.Level, Stated: e.storage.Stated.Level != env.NoRAID, DataDisks: a.DataDisks,
			ChunkBytes: a.ChunkBytes, StripeBytes: a.StripeBytes(), Degraded: a.Degraded, Rebuilding: a.Rebuilding}
	}
	if m := e.measured; m != nil {
		r.Measured = &figures{DirectIO: m.noDirect == nil, Syncs: m.syncs, WriteSeconds: m.write.Seconds(), SyncSeconds: m.sync.Seconds(),
			WorstSyncSeconds: m.worstSync.Seconds(), WriteBytesPerSecond: m.bytesPerSecond, Extents: m.alignment.Extents, AlignedExtents: m.alignment.AlignedExtents}
		if m.alignmentUnknown != nil && a.StripeBytes() > 0 {
			r.Caveats = append(r.Caveats, fmt.Sprintf("Whether files lie on the stripes is unknown: %v.", m.alignmentUnknown))
		}
	}
	return r
}

func describeDevice(d raid.Device) device {
	described := device{Name: d.Name, Label: d.Label, Kind: d.Kind, Bytes: d.Bytes, WriteCache: d.Queue.WriteCache, Rotational: d.Queue.Rotational}
	switch {
	case d.MD != nil:
		described.Details = describeMD(d.MD)
	case d.Kind == raid.Partition:
		described.Details = "starts at " + units.Bytes(d.StartBytes).String()
	case d.Kind == raid.Disk:
		described.Details = join(when(d.Queue.Rotational, "rotational"), when(d.Queue.ForceUnitAccess, "FUA"),
			fmt.Sprintf("blocks of %d logical and %d physical bytes", d.Queue.LogicalBlockBytes, d.Queue.PhysicalBlockBytes))
	default:
		described.Details = d.Label
	}
	for _, member := range d.Below {
		described.Below = append(described.Below, describeDevice(member))
	}
	return described
}

func describeMD(md *raid.MD) string {
	return join(md.Level+" of "+terminal.Count(md.Disks, "disk"),
		when(md.MissingDisks > 0, fmt.Sprintf("%d missing", md.MissingDisks)),
		when(md.Action != "" && md.Action != "idle", fmt.Sprintf("%s at %.0f%%", md.Action, 100*md.Progress)),
		when(md.ConsistencyPolicy != "", "consistency by "+md.ConsistencyPolicy), md.JournalMode)
}

func when(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

func printReports(out io.Writer, reports []report) error {
	for i, r := range reports {
		if i > 0 {
			fmt.Fprintln(out)
		}
		if err := terminal.Print(out, r.tables()...); err != nil {
			return err
		}
		fmt.Fprintln(out)
		for _, caveat := range r.Caveats {
			fmt.Fprintln(out, "Note:", terminal.Escape(caveat))
		}
		for _, w := range r.Warnings {
			fmt.Fprintln(out, "Warning:", terminal.Escape(w.Message))
		}
		fmt.Fprintf(out, "Recommended: --flush %s. %s\n", r.Recommendation.Policy, r.Recommendation.Reason)
	}
	return nil
}

func (r report) tables() []*terminal.Table {
	facts := terminal.NewTable()
	facts.Row("Directory", r.Directory+when(r.Examined != r.Directory, " (not made yet: examined "+r.Examined+")"))
	facts.Row("File system", cmp.Or(r.FileSystem, "unknown"))
	facts.Row("Array", r.Array.describe())
	if m := r.Measured; m != nil {
		facts.Row("I/O", cmp.Or(when(m.DirectIO, "direct"), "buffered"))
		facts.Row("4 KiB write", fmt.Sprintf("%.3f ms (median)", 1e3*m.WriteSeconds))
		facts.Row("Sync after it", fmt.Sprintf("%.3f ms (median of %d, worst %.3f ms)", 1e3*m.SyncSeconds, m.Syncs, 1e3*m.WorstSyncSeconds))
		facts.Row("Large writes", units.Bytes(m.WriteBytesPerSecond).Rounded()+"/s")
		if m.Extents > 0 {
			facts.Row("Alignment", fmt.Sprintf("%d of %s of a new file on the stripes", m.AlignedExtents, terminal.Count(m.Extents, "extent")))
		}
	}
	if r.Device == nil {
		return []*terminal.Table{facts}
	}
	devices := terminal.NewTable("DEVICE", "KIND", "SIZE", "CACHE", "DETAILS")
	r.Device.addRows(devices, "")
	return []*terminal.Table{facts, devices}
}

func (a *array) describe() string {
	if a == nil {
		return "none found; state a hardware controller's with --raid"
	}
	return join(string(a.Level)+when(a.Stated, " as stated"),
		when(a.StripeBytes > 0, fmt.Sprintf("stripes of %s in %d chunks of %s", units.Bytes(a.StripeBytes).Rounded(), a.DataDisks, units.Bytes(a.ChunkBytes).Rounded())),
		when(a.Degraded, "degraded"), when(a.Rebuilding, "rebuilding"))
}

func (d device) addRows(table *terminal.Table, indent string) {
	table.Row(indent+d.Name, d.Kind, units.Bytes(d.Bytes).Rounded(), d.WriteCache, d.Details)
	for _, member := range d.Below {
		member.addRows(table, indent+"  ")
	}
}
