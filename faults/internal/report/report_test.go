package report

import (
	"encoding/csv"
	"encoding/xml"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// named has the text in every place that a user's words can reach.
func named(text string) *Report {
	lost := Estimate{Mean: 10, Low: 8, High: 12}
	fault := func(name string) Fault {
		return Fault{Name: name, EventsPerYear: 1, Crashes: 2, Lossy: 2, Lost: lost, LostPerYear: lost, Worst: 12, Samples: []Sample{{Lost: 8}, {Lost: 12}}}
	}
	return &Report{Name: text, Description: text, Workload: text, Verdict: []string{text}, Command: text, Scenario: text,
		Rows: []Row{{Number: 1, Name: text, Policy: text, Speed: Speed{KeepsUp: true, LatencyP99Millis: 3}, LostPerYear: lost,
			Faults: []Fault{fault("power_loss"), fault("process_kill")}}}}
}

func save(t *testing.T, r *Report) map[string]string {
	folder, files := t.TempDir(), map[string]string{}
	require.NoError(t, r.Save(folder))
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		require.NoError(t, err)
		files[entry.Name()] = string(content)
	}
	return files
}

func TestANameStaysTextInThePageAndItsCharts(t *testing.T) {
	const name = `</text><script>"&$\x`
	files := save(t, named(name+"\x01"))
	page := files["report.html"]
	require.NotContains(t, page, "<script")
	require.Contains(t, page, "&lt;/text&gt;&lt;script&gt;")
	require.NotRegexp(t, `(src|href)="[^d#]`, page, "the page needs no other file")

	for _, chart := range []string{tradeOffFile, causesFile, faultFile("power_loss")} {
		var words strings.Builder
		for decoder := xml.NewDecoder(strings.NewReader(files[chart])); ; {
			token, err := decoder.Token()
			if errors.Is(err, io.EOF) {
				break
			}
			require.NoError(t, err, chart)
			if text, isText := token.(xml.CharData); isText {
				words.Write(text)
			}
		}
		require.Contains(t, words.String(), name, chart)
	}
}

func TestANameIsNoFormulaInASpreadsheet(t *testing.T) {
	for name, cell := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", " @SUM(A1)": "' @SUM(A1)", "a;=1": "a;'=1", "\t=1": "\ufffd=1", "a\n=1": "a\ufffd=1",
		`RAID 6, "wide"`: `RAID 6, "wide"`,
	} {
		for _, write := range []func(io.Writer) error{named(name).writeCSV, named(name).writeSamples} {
			var out strings.Builder
			require.NoError(t, write(&out))
			lines, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
			require.NoError(t, err)
			require.Equal(t, []string{"option", cell}, []string{lines[0][1], lines[1][1]})
			if cell != name {
				require.NotContains(t, lines[1], name)
			}
		}
	}
}

func TestANameCannotControlATerminal(t *testing.T) {
	var out strings.Builder
	require.NoError(t, named("a\x1b[2J\u202eb").WriteText(&out))
	require.Contains(t, out.String(), "a\ufffd[2J\ufffdb")
	require.NotRegexp(t, "[\x1b\u202e]", out.String())
}

func TestNoLossIsShownAsABound(t *testing.T) {
	r := named("safe")
	r.Rows[0].LostPerYear, r.Rows[0].Faults = Estimate{}, []Fault{{Name: "power_loss", EventsPerYear: 2, Crashes: 100, LossChanceMax: 0.0295}}
	page := save(t, r)["report.html"]
	require.Contains(t, page, "chance &lt; 2.95%")
	require.Contains(t, page, "&lt; 0.059 lossy events")
}

func TestFiguresHaveThreeDigits(t *testing.T) {
	for value, text := range map[float64]string{
		0: "0", 0.012345: "0.0123", 45.67: "45.7", 999.9: "1,000", 78_949: "78,900", 999_999: "1 million", 2.5e9: "2.5 billion", 3e12: "3e12", 9.63e-9: "9.63e-9",
	} {
		require.Equal(t, text, Figure(value))
	}
}
