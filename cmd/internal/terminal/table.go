package terminal

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// Table is rows of escaped cells in aligned columns.
type Table struct {
	lines []string
	rows  int
}

// NewTable starts a table. Without headings it suits a list of names and values.
func NewTable(headings ...string) *Table {
	table := &Table{}
	if len(headings) > 0 {
		table.lines = append(table.lines, strings.Join(headings, "\t"))
	}
	return table
}

// Row adds cells as fmt.Print shows them.
func (t *Table) Row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = Cell(fmt.Sprint(cell))
	}
	t.lines, t.rows = append(t.lines, strings.Join(texts, "\t")), t.rows+1
}

// WithRows leaves out the tables that have only their headings.
func WithRows(tables ...*Table) []*Table {
	return slices.DeleteFunc(tables, func(t *Table) bool { return t.rows == 0 })
}

// Cell escapes a cell's text. An empty cell becomes "-", so that no column seems to be missing.
func Cell(text string) string { return cmp.Or(Escape(text), "-") }

// Print writes the tables with an empty line between them.
func Print(out io.Writer, tables ...*Table) error {
	aligned := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for i, table := range tables {
		if i > 0 {
			fmt.Fprintln(aligned)
		}
		for _, line := range table.lines {
			if _, err := fmt.Fprintln(aligned, line); err != nil {
				return err
			}
		}
	}
	return aligned.Flush()
}
