//go:build browser

package console_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cluster"
)

// markup would make an element, and ask for a file that is not there, if it were ever more than text.
const markup = `<img id=planted src=x onerror=alert(1)><b>bold</b>`

func (b *browser) requireNoMarkup() {
	b.t.Helper()
	require.False(b.t, evaluate[bool](b, `return document.getElementById('planted') !== null`))
}

func stream(name string) []kgo.RecordHeader {
	return []kgo.RecordHeader{{Key: "stream", Value: []byte(name)}}
}

func TestANewNodeSaysThatEachPageIsEmpty(t *testing.T) {
	b := openBrowser(t, start(t, configure(t))[0].AdminAddress())
	for _, page := range [][2]string{
		{"Overview", "Partitions 0"}, {"Topics", "There are no topics yet"}, {"Views", "There are no views yet"}, {"Groups", "There are no groups yet"},
		{"Brokers", "online"}, {"Masters", "Voters running 1 of 1"}, {"Loss ledger", "Nothing has been lost"}, {"Rules", "There are no rules"},
		{"Users and ACLs", "Authentication is off"},
	} {
		b.press(page[0])
		b.see(page[1])
		b.look("empty-" + strings.ToLower(strings.Fields(page[0])[0]))
	}
}

func TestATopicIsCreatedChangedAndDeleted(t *testing.T) {
	n := start(t, configure(t))[0]
	b := openBrowser(t, n.AdminAddress())
	b.press("Topics")
	b.press("Create topic")
	b.fill("Name", "no spaces")
	b.fill("Partitions", "3")
	b.choose("Durability", "synced")
	b.excuse("status of 400")
	b.press("Create")
	b.see(`"no spaces"`)
	b.look("topic-create")
	b.fill("Name", "logs")
	b.confirm("Create")
	b.see("in 3 partitions")
	b.see("No records here")
	b.look("empty-topic")
	require.Equal(t, map[string]string{"durability": "synced"}, n.settings("logs"))

	b.press("Settings")
	b.press("Change retention.ms")
	b.fill("Value", "7")
	b.press("Save")
	b.see(`"7" is not a time such as`)
	b.look("topic-retention")
	b.fill("Value", "1.5d")
	b.confirm("Save")
	b.see("36h")
	b.press("Change durability")
	b.tick("Use the default instead: acks")
	b.confirm("Save")
	b.look("topic-settings")
	require.Equal(t, map[string]string{"retention.ms": "129600000"}, n.settings("logs"))

	b.press("Add partitions")
	b.fill("Partitions in all", "5")
	b.confirm("Add partitions")
	b.see("in 5 partitions")

	b.press("Delete")
	b.fill("Type logs to confirm", "log")
	require.True(t, evaluate[bool](b, `return shown('button.danger')[0].disabled`))
	b.fill("Type logs to confirm", "logs")
	b.excuse("status of 404") // A refresh may cross the deletion.
	b.confirm("Delete topic")
	b.see("There are no topics yet")
}

func TestRecordsAreOnlyEverText(t *testing.T) {
	n := start(t, configure(t))[0]
	n.createTopic("logs", 1, `"retention.ms": "-1"`)
	day := func(n int) time.Time { return time.Date(2020, 1, n, 12, 0, 0, 0, time.Local) }
	n.produce(
		&kgo.Record{Topic: "logs", Timestamp: day(1), Key: []byte(markup), Value: []byte(markup), Headers: []kgo.RecordHeader{{Key: markup, Value: []byte(markup)}}},
		&kgo.Record{Topic: "logs", Timestamp: day(2), Key: []byte{}, Value: []byte{0xff, 0x00, 'h', 'i'}},
		&kgo.Record{Topic: "logs", Timestamp: day(3), Value: []byte("red \x1b[31m, turned \u202e")},
		&kgo.Record{Topic: "logs", Timestamp: day(4), Value: []byte(`{"id":9007199254740993,"text":"a, {b}","pad":"` + strings.Repeat("x", 9000) + `","last":[]}`)},
		&kgo.Record{Topic: "logs", Timestamp: day(5), Key: []byte("gone")})
	b := openBrowser(t, n.AdminAddress())
	b.press("Topics")
	b.press("logs")
	b.see(markup)
	b.see("empty binary ff 00 68 69")
	b.see(`red \u001b[31m, turned \u202e`)
	b.see("gone null")
	b.look("records-odd")

	b.press("Open offset 0 of partition 0")
	b.see("Key " + markup + " Headers " + markup + " " + markup)
	b.requireNoMarkup()
	b.press("As bytes")
	b.see("000000 3c 69 6d 67")
	b.look("record")
	b.press("Close")
	b.press("Open offset 3 of partition 0")
	b.see(`{ "id": 9007199254740993, "text": "a, {b}",`)
	b.see(`"last": [] }`)
	b.press("Close")

	b.choose("Begin at", "offset")
	b.fill("Offset", "3")
	b.press("Show records")
	b.see("2 records, by partition")
	b.choose("Begin at", "time")
	b.choose("Time", "2020-01-02T12:00")
	b.press("Show records")
	b.see("4 records, by partition")
	b.seeNo(markup)
}

func TestAViewIsPreviewedAndMade(t *testing.T) {
	n := start(t, configure(t))[0]
	n.createTopic("events", 1, "")
	n.produce(&kgo.Record{Topic: "events", Value: []byte("an advert"), Headers: stream("ads")},
		&kgo.Record{Topic: "events", Value: []byte("a click"), Headers: stream("clicks")})
	b := openBrowser(t, n.AdminAddress())
	b.press("Views")
	b.press("Create view")
	b.look("empty-view-new")
	b.fill("Name", "ads")
	b.fill("Base topic", "events")
	b.excuse("status of 400")
	b.fill("Filter", "key != \"\" &&\n\"𝄞\" == colour")
	b.see("Line 2, column 8")
	require.Equal(t, "c", evaluate[string](b, `return shown('mark')[0].textContent`))
	b.look("view-fault")

	b.fill("Filter", `headers.stream == "ads"`)
	b.see("1 match in 2 records")
	b.look("view-preview")
	b.press("Create view")
	b.see("View of events")
	b.see("an advert")
	b.seeNo("a click")
	b.look("view")
	require.Equal(t, map[string]string{"view.of": "events", "view.filter": `headers.stream == "ads"`}, n.settings("ads"))

	b.press("Views")
	b.press("Delete ads")
	b.fill("Type ads to confirm", "ads")
	b.confirm("Delete view")
	b.see("There are no views yet")
}

func TestAGroupIsResetOnlyAfterADryRunOfTheSameReset(t *testing.T) {
	const group = "a/b?c#d%e " + markup
	n := start(t, configure(t))[0]
	n.createTopic("logs", 1, "")
	for i := range 5 {
		n.produce(&kgo.Record{Topic: "logs", Value: fmt.Append(nil, i)})
	}
	n.commit(group, "logs", 1, 1<<53+1)
	b := openBrowser(t, n.AdminAddress())
	b.press("Groups")
	b.press(group)
	b.see("9007199254740993")
	b.requireNoMarkup()

	n.commit(group, "logs", 1, 4)
	b.press("Reset offsets")
	b.press("Dry run")
	b.see("4 records would be read again, and 0 skipped")
	b.look("group-reset")
	b.choose("Read next from", "offset")
	b.fill("Offset", "1")
	b.press("Dry run")
	b.see("3 records would be read again")
	require.False(t, evaluate[bool](b, `return shown('button.danger')[0].dispatchEvent(new MouseEvent('click', { detail: 2, cancelable: true }))`), "a double click is only a dry run")
	require.EqualValues(t, 4, n.committed(group, "logs"))
	b.confirm("Reset offsets")
	b.see("Lag 4 records")
	require.EqualValues(t, 1, n.committed(group, "logs"))

	b.press("Freeze")
	b.confirm("Freeze")
	b.see("frozen coordinated")
	require.Equal(t, []string{group}, call[map[string][]string](n, "GET /v1/frozen-groups", "")["frozen_groups"])
	b.press("Unfreeze")
	b.confirm("Unfreeze")
	b.seeNo("frozen coordinated")
	b.press("Delete")
	b.excuse("status of 404") // A refresh may cross the deletion.
	b.confirm("Delete group")
	b.see("There are no groups yet")
}

func TestEditingARuleKeepsWhatWasNotTouched(t *testing.T) {
	n := start(t, configure(t))[0]
	b := openBrowser(t, n.AdminAddress())
	b.press("Rules")
	b.press("Create rule")
	b.fill("Name", "batch")
	b.fill("Client id", markup)
	b.fill("Read, a second", "1.5MiB")
	b.fill("Only above a lag of", "9007199254740993")
	b.fill("Only during", "08:00-20:00")
	b.press("Pauses and cold reads")
	b.fill("Pause after empty fetches", "3=200ms, 10=2s")
	b.look("rule-create")
	b.confirm("Create")
	b.see("Read at 1.5 MiB/s when over 9,007,199,254,740,993 records behind")
	b.requireNoMarkup()

	b.press("Edit batch")
	b.fill("Write, a second", "unlimited")
	b.confirm("Save")
	require.Equal(t, []cluster.Rule{{Name: "batch", ClientID: markup, ReadRate: new(int64(3 << 19)), AboveLag: 1<<53 + 1, WriteRate: new(int64(cluster.Unlimited)),
		During: []cluster.Window{{From: 8 * 60, To: 20 * 60}}, Backoff: []cluster.Backoff{{Empty: 3, PauseMillis: 200}, {Empty: 10, PauseMillis: 2000}},
	}}, call[[]cluster.Rule](n, "GET /v1/rules", ""))

	b.press("Create rule")
	b.fill("Name", "batch")
	b.fill("Read, a second", "1KiB")
	b.press("Create")
	b.see("There is a rule batch already")
	b.press("Cancel")
	b.press("Delete batch")
	b.confirm("Delete rule")
	b.see("There are no rules")
}

func TestATopicIsClosedAndOpenedAgain(t *testing.T) {
	n := start(t, configure(t))[0]
	n.createTopic("logs", 1, "")
	b := openBrowser(t, n.AdminAddress())
	b.press("Rules")
	b.press("Close a topic")
	b.fill("Topic", "logs")
	b.confirm("Close the topic")
	b.press("Close a topic")
	b.fill("Topic", "logs")
	b.choose("Close it to", "group")
	b.fill("Group", "rogue")
	b.confirm("Close the topic")
	b.press("Lift from logs: Closed to producers")
	b.confirm("Lift")
	b.seeNo("Closed to producers")
	controls := call[cluster.Controls](n, "GET /v1/controls", "")
	require.Empty(t, controls.Gates)
	require.Equal(t, []cluster.Bar{{Group: "rogue", Topic: "logs"}}, controls.Bars)
}

// What keeps the console quick is that no page asks for, or shows, a whole list.
func TestTenThousandPartitionsComeAPageAtATime(t *testing.T) {
	n := start(t, configure(t))[0]
	n.createTopic("wide", 10_000, "")
	n.produce(&kgo.Record{Topic: "wide", Partition: 9999, Value: []byte("in the last partition")})
	n.commit("readers", "wide", 10_000, 0)
	b := openBrowser(t, n.AdminAddress())
	step := func(press, words string) {
		t.Helper()
		began := time.Now()
		b.press(press)
		b.see(words)
		t.Logf("%s took %s", press, time.Since(began).Round(time.Millisecond))
		require.Less(t, evaluate[int](b, `return document.querySelectorAll('*').length`), 2000)
	}
	step("Overview", "Partitions 10,000")
	step("Topics", "wide 10,000")
	step("wide", "in the last partition")
	step("Partitions", "1–50 of 10,000")
	step("Next", "51–100 of 10,000")
	b.look("wide-partitions")
	step("Previous", "1–50 of 10,000")
	step("Consumers", "readers")
	step("Brokers", "10,000")
	step("Groups", "readers")
	step("readers", "1–50 of 10,000")
	require.Less(t, evaluate[int](b, `return Math.max(...performance.getEntriesByType('resource').map((r) => r.decodedBodySize))`), 64<<10)
	b.press("Reset offsets")
	step("Dry run", "and 9,950 more")
}
