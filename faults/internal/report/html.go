package report

import (
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
)

//go:embed page.html
var pageSource string

type page struct {
	*Report
	Summary, Speed, Settings table
	TradeOff, Causes         *chart
	Faults                   []faultSection
}

type faultSection struct {
	Table   table
	Meaning string
	Chart   *chart
}

// meanings has the faults in the order in which they are shown.
var meanings = []struct{ name, text string }{
	{"power_loss", "The machine loses power, and with it every cache that has no battery."},
	{"kernel_panic", "The kernel stops, and takes the page cache with it. The drives keep their caches."},
	{"process_kill", "The broker's process is killed. The kernel and the drives keep what they were given."},
	{"array_loss", "The whole array is gone. Without a tier, so is all that it retains. With one, the broker is restored from the bucket and lacks what was not uploaded."},
	{"degraded_power_loss", "The power fails while a drive is missing. The cap is tighter then, but stale parity can garble records that were already synced."},
	{"unreadable_sector", "A rebuild meets a sector of stored records that it cannot read, with no redundancy left."},
	{"member_failure", "One drive fails under load, and the array goes on without it."},
}

func (r *Report) writeHTML(out io.Writer, charts []*chart) error {
	layout, err := template.New("page").Parse(pageSource)
	if err != nil {
		return err
	}
	byFile := map[string]*chart{}
	for _, c := range charts {
		byFile[c.File] = c
	}
	p := page{Report: r, Summary: r.summaryTable(), Speed: r.speedTable(), Settings: r.settingsTable(),
		TradeOff: byFile[tradeOffFile], Causes: byFile[causesFile]}
	for _, fault := range meanings {
		if t := r.faultTable(fault.name); len(t.Lines) > 0 {
			p.Faults = append(p.Faults, faultSection{t, fault.text, byFile[faultFile(fault.name)]})
		}
	}
	return layout.Execute(out, p)
}

// URL holds the whole chart. As an image and not inline, nothing in it can act on the page.
func (c *chart) URL() template.URL {
	return template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(c.svg))
}

// IsWords reports whether a column holds words, which line up on the left.
func (t table) IsWords(column int) bool { return t.Lines[0].Cells[column].Words }
