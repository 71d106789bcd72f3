package journal

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/store"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/sim/world"
)

func init() { assert.NoError(flag.Set("rapid.seed", "1"), "rapid has this flag") }

const segmentBytes = 16 * env.BlockBytes

var errPending = errors.New("pending")

// diary is a journal on a simulated machine. Its state is its records, one after another.
type diary struct {
	t       require.TestingT
	world   *world.World
	machine *world.Machine
	disk    *world.Disk
	process *world.Process
	journal *Journal
	text    string
}

func newDiary(t interface {
	require.TestingT
	Cleanup(func())
}, seed uint64) *diary {
	d := &diary{t: t, world: world.New(seed)}
	t.Cleanup(d.world.Close)
	d.machine = d.world.AddMachine("master")
	d.disk = d.machine.AddDisk("data", world.DiskConfig{})
	d.restart()
	return d
}

func (d *diary) Restore(snapshot []byte) error {
	d.text = strings.TrimPrefix(string(snapshot), "snapshot:")
	return nil
}

func (d *diary) Replay(record []byte) error { d.text += string(record); return nil }

func (d *diary) Snapshot() []byte { return []byte("snapshot:" + d.text) }

func (d *diary) run(body func(*env.Task) error) error {
	err := errPending
	d.process.Env.Tasks.Go(func(t *env.Task) { err = body(t) })
	d.world.RunUntil(func() bool { return !errors.Is(err, errPending) }, time.Minute)
	return err
}

func (d *diary) open() error {
	d.machine.Crash(world.PowerLoss)
	d.process, d.text = d.machine.Start(), ""
	config := Config{Env: d.process.Env, Disk: d.process.Disk(d.disk), Name: "diary", SegmentBytes: segmentBytes}
	return d.run(func(t *env.Task) (err error) { d.journal, err = Open(t, config, d); return err })
}

// restart cuts the power, and expects to find no damage.
func (d *diary) restart() string {
	require.NoError(d.t, d.open())
	require.False(d.t, d.journal.Damaged())
	require.NoError(d.t, d.run(d.journal.Start))
	return d.text
}

func (d *diary) stop() { require.NoError(d.t, d.run(d.journal.Close)) }

func (d *diary) append(record string, done func(error)) {
	d.journal.Append([]byte(record), func(err error) {
		if err == nil {
			d.text += record
		}
		done(err)
	})
}

func (d *diary) try(record string) error {
	return d.run(func(t *env.Task) error { return t.Do(func(done func(error)) { d.append(record, done) }) })
}

// write gives each record a round of its own.
func (d *diary) write(records ...string) {
	for _, record := range records {
		require.NoError(d.t, d.try(record))
	}
}

// spoil damages one of the intact copies of a text, counted from zero.
func (d *diary) spoil(text string, which int) {
	for _, file := range d.disk.Files() {
		data := d.disk.ReadFile(file.Name)
		for at := range data {
			if bytes.HasPrefix(data[at:], []byte(text)) {
				if which--; which < 0 {
					d.disk.Overwrite(file.Name, int64(at), []byte{0})
					return
				}
			}
		}
	}
	require.Fail(d.t, "there is no such copy", text)
}

func TestRecordsThatWaitTogetherShareARound(t *testing.T) {
	d := newDiary(t, 1)
	syncs := d.disk.Stats().Syncs
	for _, record := range []string{"a", "b", "c"} {
		d.append(record, func(err error) { require.NoError(t, err) })
	}
	require.Empty(t, d.text)
	d.world.RunFor(100 * time.Millisecond)
	require.Equal(t, "abc", d.text)
	require.Equal(t, syncs+1, d.disk.Stats().Syncs)
	require.Equal(t, "abc", d.restart())
}

func TestCloseWaitsForWhatWasAppended(t *testing.T) {
	d := newDiary(t, 1)
	d.append("last", func(err error) { require.NoError(t, err) })
	d.stop()
	require.ErrorIs(t, d.try("late"), store.ErrFenced)
	require.Equal(t, "last", d.restart())
}

func TestDamageToEitherCopyCostsNothing(t *testing.T) {
	for _, text := range []string{"snapshot:", "<first>", "<last>"} {
		for which := range 2 {
			d := newDiary(t, 1)
			d.write("<first>", "<last>")
			d.stop()
			d.spoil(text, which)
			require.Equal(t, "<first><last>", d.restart(), "copy %d of %s", which, text)
		}
	}
}

func TestDamageToOneCopyOfARoundWithNoWitnessCostsNothing(t *testing.T) {
	for which := range 2 {
		d := newDiary(t, 1)
		d.write("<first>", "<last>")
		d.spoil("<last>", which)
		require.Equal(t, "<first><last>", d.restart())
		d.write("<next>")
		require.Equal(t, "<first><last><next>", d.restart())
	}
}

func TestCopyThatACrashToreIsWrittenAgain(t *testing.T) {
	d := newDiary(t, 1)
	d.write("<torn>")
	d.spoil("<torn>", 1)
	require.Equal(t, "<torn>", d.restart())
	d.spoil("<torn>", 0)
	require.Equal(t, "<torn>", d.restart())
}

func TestDamageToBothCopiesIsDetected(t *testing.T) {
	for _, text := range []string{"snapshot:", "<first>", "<last>"} {
		d := newDiary(t, 1)
		d.write("<first>", "<last>")
		d.stop()
		d.spoil(text, 1)
		d.spoil(text, 0)
		require.NoError(t, d.open())
		require.True(t, d.journal.Damaged(), text)

		salvaged := d.text
		require.NoError(t, d.run(d.journal.Start))
		require.Equal(t, salvaged, d.restart(), "an owner that goes on leaves the damage behind")
	}
}

func TestLostRoundIsNotTakenForTheSecondCopyOfALargeOne(t *testing.T) {
	d := newDiary(t, 1)
	d.write("<large>"+strings.Repeat(".", 2*env.BlockBytes), "<last>")
	d.stop()
	d.spoil("<large>", 0)
	d.spoil("<last>", 1)
	d.spoil("<last>", 0)
	require.NoError(t, d.open())
	require.True(t, d.journal.Damaged())
}

func TestRingGoesRoundOnAFullDisk(t *testing.T) {
	d := newDiary(t, 1)
	d.disk.SetCapacity(0)
	used, want := d.disk.UsedBytes(), ""
	for i := range 100 {
		want += fmt.Sprint(i)
		if d.write(fmt.Sprint(i)); i%30 == 0 {
			require.Equal(t, want, d.restart())
		}
	}
	require.Equal(t, want, d.restart())
	require.Equal(t, used, d.disk.UsedBytes())
}

func TestFilesGrowWithTheSnapshot(t *testing.T) {
	d := newDiary(t, 1)
	record := strings.Repeat("x", env.BlockBytes)
	for range 100 {
		d.write(record)
	}
	require.Less(t, d.disk.Stats().BytesWritten, int64(10*100*len(record)), "a large snapshot is seldom written")
	require.Equal(t, 100*len(record), len(d.restart()))
}

func TestFailureReachesEveryRecordFromThenOn(t *testing.T) {
	d := newDiary(t, 1)
	d.write("safe")
	d.disk.Inject(world.FailedSync, world.Target{})
	require.ErrorIs(t, d.try("doomed"), world.ErrIO)
	require.ErrorIs(t, d.try("later"), world.ErrIO)
	require.Equal(t, "safe", d.restart())
}

func TestBacklogBehindAStalledDiskIsBounded(t *testing.T) {
	d := newDiary(t, 1)
	d.disk.HoldSyncs()
	require.ErrorIs(t, d.try("stalled"), errPending)
	d.append(strings.Repeat("x", waitingBytesMax), func(err error) { require.ErrorIs(t, err, ErrBacklog) })
	require.ErrorIs(t, d.try("too much"), ErrBacklog)
}

func TestCrashKeepsAPrefixThatHoldsEveryReportedRecord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := newDiary(t, rapid.Uint64().Draw(t, "seed"))
		sent, count := "", 0
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				count++
				record := fmt.Sprint(count) + strings.Repeat(".", rapid.SampledFrom([]int{1, 600, 5000}).Draw(t, "size"))
				sent += record
				d.append(record, func(err error) { require.NoError(t, err) })
				until := d.world.Events() + rapid.Uint64Range(0, 15).Draw(t, "events")
				d.world.RunUntil(func() bool { return d.world.Events() >= until }, time.Second)
			},
			"crash": func(t *rapid.T) {
				reported := d.text
				d.disk.SetOutcome(rapid.SampledFrom([]world.Outcome{world.KeepSomeSectors, world.GarbleSectors, world.TearWrites}).Draw(t, "outcome"))
				found := d.restart()
				require.True(t, strings.HasPrefix(found, reported) && strings.HasPrefix(sent, found))
				sent = found
			},
		})
	})
}

func TestRoundSurvivesARoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := round{number: rapid.Int64().Draw(t, "number"), records: rapid.SliceOfN(rapid.SliceOf(rapid.Byte()), 1, 4).Draw(t, "records")}
		r.snapshot = len(r.records) == 1 && rapid.Bool().Draw(t, "snapshot")
		decoded, err := decodeRound(r.encode())
		require.NoError(t, err)
		require.Equal(t, r, decoded)
	})
}

func TestNewerRoundIsRefused(t *testing.T) {
	payload := round{}.encode()
	payload[0] += 2
	_, err := decodeRound(payload)
	require.ErrorIs(t, err, frame.ErrNewer)
}

func FuzzRound(f *testing.F) {
	f.Add(round{number: 3, records: [][]byte{[]byte("a"), nil}}.encode())
	f.Add(round{snapshot: true, records: [][]byte{[]byte("state")}}.encode())
	f.Fuzz(func(t *testing.T, payload []byte) {
		if r, err := decodeRound(payload); err == nil {
			again, err := decodeRound(r.encode())
			require.NoError(t, err)
			require.Equal(t, r, again)
			require.NoError(t, (&Journal{machine: new(diary)}).apply(r))
		}
	})
}

func TestAJournalThatCannotGrowStillStarts(t *testing.T) {
	d := newDiary(t, 1)
	record := "<large>" + strings.Repeat("x", segmentBytes*2/3)
	d.write(record)
	d.spoil("<large>", 1) // To make it good takes a snapshot, and two of those are more than a file has.
	d.disk.SetCapacity(0)
	require.True(t, record == d.restart())
	require.ErrorIs(t, d.try("more"), env.ErrNoSpace)

	d.disk.SetCapacity(100 * segmentBytes)
	d.restart()
	d.write("more")
	require.True(t, record+"more" == d.restart())
}
