package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode/utf8"
)

const textColumns = 100

// WriteText writes the verdict and the tables for a terminal.
func (r *Report) WriteText(out io.Writer) error {
	aligned := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(aligned, "%s\n\n%s\n", wrap(r.Name+": "+r.Workload), wrap(strings.Join(r.Verdict, " ")))
	r.summaryTable().writeText(aligned, "")
	r.speedTable().writeText(aligned, "")
	for _, name := range r.faultNames() {
		r.faultTable(name).writeText(aligned, ": acknowledged records lost per event")
	}
	fmt.Fprintln(aligned)
	for _, row := range r.Rows {
		for _, warning := range row.Warnings {
			fmt.Fprintln(aligned, wrap(fmt.Sprintf("Row %d: %s", row.Number, warning)))
		}
	}
	fmt.Fprintf(aligned, "Intervals and bounds are at 95%%. To run it again: %s\n", visible(r.Command))
	return aligned.Flush()
}

func (t table) writeText(out io.Writer, subtitle string) {
	fmt.Fprintf(out, "\n%s%s\n#\tOPTION\t%s\n", t.Title, subtitle, strings.ToUpper(strings.Join(t.Columns, "\t")))
	for _, l := range t.Lines {
		fmt.Fprintf(out, "%d\t%s", l.Row.Number, visible(l.Row.Name))
		for _, c := range l.Cells {
			fmt.Fprint(out, "\t", visible(cmp.Or(bracket(c.Main, c.Aside), "-")))
		}
		fmt.Fprintln(out)
	}
}

func wrap(text string) string {
	var lines []string
	for _, word := range strings.Fields(text) {
		if last := len(lines) - 1; last >= 0 && utf8.RuneCountInString(lines[last]+word) < textColumns {
			lines[last] += " " + visible(word)
		} else {
			lines = append(lines, visible(word))
		}
	}
	return strings.Join(lines, "\n")
}
