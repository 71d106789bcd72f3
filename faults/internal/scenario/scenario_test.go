package scenario

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/faults/internal/tubemq"
)

// minimal takes two lines, so what follows it begins on line 3.
const minimal = "[faults]\npower_loss = 2\n"

func policies() flush.Catalog {
	all := flush.Builtin()
	all[tubemq.Name] = tubemq.New
	return all
}

func write(t *testing.T, path, text string) string {
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func load(t *testing.T, text string, overrides ...string) (*Scenario, error) {
	return Load(write(t, filepath.Join(t.TempDir(), "mine.toml"), text), overrides, policies())
}

func options(t *testing.T, text string, overrides ...string) []Option {
	t.Helper()
	s, err := load(t, text, overrides...)
	require.NoError(t, err)
	return s.Options
}

func TestACopyOfABuiltinIsTheSameScenarioHoweverItIsSaved(t *testing.T) {
	require.Subset(t, BuiltinNames(), []string{"power-loss", "disk-failure", "raid-levels", "tubemq"})
	for _, name := range BuiltinNames() {
		builtin, err := Load(name, nil, policies())
		require.NoError(t, err)
		require.Equal(t, builtin.Options, options(t, "\ufeff"+strings.ReplaceAll(builtin.Text, "\n", "\r\n")), name)
	}
}

func TestValuesAreReadAsPeopleWriteThem(t *testing.T) {
	o := options(t, minimal+`
[hardware]
raid = "RAID 6"
disks = 6.0
chunk = "64 KiB"
disk_size = "4 tb"
annual_failure_rate = "2 %"
rebuild_time = "1.5d"
write_bandwidth = "190 MB/s"
[broker]
buffer = ["4MB", "4 MiB", 65536]`)
	require.Equal(t, []int64{4e6, 4 << 20, 65536}, []int64{o[0].BufferBytes, o[1].BufferBytes, o[2].BufferBytes})
	a := o[0].Array
	require.Equal(t, []any{env.RAID6, 6, int64(4e12), 0.02, 36 * time.Hour}, []any{a.Level, a.Disks, a.DiskBytes, a.AnnualFailureRate, a.Rebuild})
	require.Equal(t, []int64{64 << 10, 190e6}, []int64{o[0].Disk.RAID.ChunkBytes, o[0].Disk.Profile.WriteBytesPerSecond})
}

func TestAMistakeIsRefusedWithItsKeyAndLine(t *testing.T) {
	for text, message := range map[string]string{
		"powerloss = 1":                           "line 3: faults.powerloss: there is no such key: the nearest is faults.power_loss",
		"power_loss = 3":                          "line 3: power_loss = 3",
		"process_kill = -1":                       `line 3: faults.process_kill: "-1" is not a plain number`,
		"process_kill = nan":                      "line 3: faults.process_kill",
		"process_kill = [1, 2]":                   "line 3: faults.process_kill: only the keys of hardware and broker can be swept",
		"disk_failures = true":                    "line 3: faults.disk_failures: a failed array loses all that it holds",
		"[hardwear]":                              "line 3: hardwear: there is no such table",
		"[[option]]":                              "option: write single brackets",
		"[run]\nrate = 5":                         "line 4: run.rate: there is no such key: the nearest is workload.rate",
		"[run]\nwarmup = 5":                       `line 4: run.warmup: "5" is not a duration`,
		"[run]\nwarmup = 5s":                      "line 4: warmup = 5s",
		"[run]\ncrashes = 0":                      "line 4: run.crashes",
		"[workload]\nrecord_size = '5ms'":         `line 4: workload.record_size: "5ms" is not a size`,
		"[workload]\nrecord_size = '1MiB'":        "line 4: workload.record_size: a batch of 50 MiB",
		"[workload]\nrate = 1e7":                  "line 4: workload.rate: one run would hold",
		"[workload]\nspeed = 2":                   "line 4: workload.speed: this applies to a trace",
		"[workload]\ntrace = 'absent.csv'":        "line 4: workload.trace: open ",
		"[workload]\ntrace = 'a.csv'\nrate = 5":   "line 5: workload.rate: the trace decides this",
		"[hardware]\nraid = 'raid7'":              `line 4: hardware.raid: "raid7" is not one of none, raid0`,
		"[hardware]\nraid = 'raid6'\ndisks = 3":   "line 5: hardware.disks: ",
		"[hardware]\nraid = 'raid10'\ndisks = 5":  "line 5: hardware.disks: ",
		"[hardware]\nraid = 'raid5'":              "line 4: hardware.raid: ",
		"[hardware]\ndisks = 4":                   "line 4: hardware.disks: ",
		"[hardware]\nchunk = '64KB'":              "line 4: hardware.chunk: 64KB is not a whole number of 4KiB blocks: the next is 64KiB",
		"[hardware]\nwrite_bandwidth = '100Mb/s'": "line 4: hardware.write_bandwidth",
		"[hardware]\nannual_failure_rate = 1.5":   `line 4: hardware.annual_failure_rate: "1.5" is not a share`,
		"[hardware]\ndrive = []":                  "line 4: hardware.drive: the list is empty",
		"[broker]\ndurability = 'tier'":           "line 4: broker.durability: the level tier needs a tier",
		"[option.a]\nvisibility = 'tier'":         "line 4: option.a.visibility: the level tier needs a tier",
		"[broker]\ntier_interval = ['1s', 'none']\ndurability = 'tier'": "line 5: broker.durability: the level tier needs a tier",
		"[broker]\ntier_interval = 10":                                  `line 4: broker.tier_interval: "10" is not a duration`,
		"[broker]\ntier_interval = '0s'":                                `line 4: broker.tier_interval: 0s is not between 10ms and 10m0s (for no tier, write "none")`,
		"[broker]\ntier_interval = '10m'":                               "line 4: broker.tier_interval: one run would hold 2.2 GiB",
		"[broker]\ntier_latency = '5ms'":                                "line 4: broker.tier_latency: this applies to a tier",
		"[option.a]\ntier_bandwidth = '1MB/s'":                          "line 4: option.a.tier_bandwidth: this applies to a tier",
		"[hardware]\ntier_interval = '1s'":                              "line 4: hardware.tier_interval: there is no such key: the nearest is broker.tier_interval",
		"array_loss = 0.1":                                              "line 3: faults.array_loss: a failed array loses all that it holds",
		"[broker]\nmax_exposed = 'record=5'":                            `line 4: broker.max_exposed: "record" is not a parameter`,
		"[option.a]\npolcy = 'stripe'":                                  "line 4: option.a.polcy: an option has no such value: the nearest key is policy",
		"[option.a]\npolicy = 'strip'":                                  `line 4: option.a.policy: there is no flush policy "strip"`,
		"[option.a]\npolicy = 'every'\nparameters.n = 5":                "line 5: option.a.parameters.n: flush policy every",
		"[option.a]\ndisks = 1\n[option.b]\ndisks = 'two'":              "line 6: option.b.disks",
	} {
		_, err := load(t, minimal+text)
		require.ErrorContains(t, err, "mine.toml, line ", text)
		require.ErrorContains(t, err, message, text)
	}
	for text, message := range map[string]string{"": "has no faults", "version = 2\n" + minimal: "line 1: version: this Sluice reads scenarios of version 1"} {
		_, err := load(t, text)
		require.ErrorContains(t, err, message)
	}
}

func TestSweepsMultiplyAndNameTheirOptions(t *testing.T) {
	var got []string
	for _, o := range options(t, minimal+`
[broker]
durability = ["memory", "synced"]
policy = "every"
parameters.records = [10, 20]
[option.counted]
[option.own]
policy = "stripe"
durability = "written"`) {
		got = append(got, o.Name+" is "+o.Policy+" "+o.Durability)
	}
	require.Equal(t, []string{
		"counted, memory, records=10 is every:records=10 memory", "counted, memory, records=20 is every:records=20 memory",
		"counted, synced, records=10 is every:records=10 synced", "counted, synced, records=20 is every:records=20 synced",
		"own is stripe written",
	}, got)

	many := "[" + strings.Repeat("1,", 30) + "]"
	_, err := load(t, minimal+"[hardware]\ndisk_price = "+many+"\ncontroller_price = "+many)
	require.ErrorContains(t, err, "line 5: hardware.controller_price: the sweeps multiply to more than 500")
}

func TestAnOverrideWinsOrSaysWhyItCannot(t *testing.T) {
	const text = minimal + "[option.a]\npolicy = 'stripe'\ncrashes = 500\n[option.'b c']\npolicy = 'adaptive'"
	o := options(t, text, "run.crashes=7", "broker.buffer=1 MiB", `option."b c".policy=every:records=5,interval=1s`)
	require.Equal(t, []any{7, int64(1 << 20), "every:records=5,interval=1s"}, []any{o[0].Crashes, o[0].BufferBytes, o[1].Policy})

	for override, message := range map[string]string{
		"run.crashes":            "write table.key=value",
		"crashes=5":              "--set: crashes: there is no such key: the nearest is run.crashes",
		"broker.policy=stripe":   "every option sets this itself",
		"option.c.policy=stripe": `the scenario has no option "c"`,
		"broker.io=[direct":      "is not a list",
	} {
		_, err := load(t, text, override)
		require.ErrorContains(t, err, message, override)
	}
}

func TestFilesAreFoundBesideTheScenario(t *testing.T) {
	folder := t.TempDir()
	write(t, filepath.Join(folder, "trace.csv"), "time,bytes\n0,100\n1,100\n")
	write(t, filepath.Join(folder, "disk.toml"), "[hardware]\ndrive = 'nvme'\ndisk_size = '1TB'\n")
	path := write(t, filepath.Join(folder, "mine.toml"), minimal+"[workload]\ntrace = 'trace.csv'\n[hardware]\nfile = 'disk.toml'\ndisk_size = '2TB'")
	s, err := Load(path, nil, policies())
	require.NoError(t, err)
	require.InDelta(t, 100, s.Workload.Arrivals.Mean().BytesPerSecond, 1e-3)
	require.Equal(t, []any{"nvme", int64(2e12)}, []any{s.Options[0].Drive, s.Options[0].Array.DiskBytes})

	write(t, filepath.Join(folder, "disk.toml"), "[hardware]\ndrve = 'nvme'\n")
	_, err = Load(path, nil, policies())
	require.ErrorContains(t, err, "disk.toml, line 2: hardware.drve")
}

func FuzzAScenarioIsSoundOrRefusedWithItsPlace(f *testing.F) {
	for _, name := range BuiltinNames() {
		text, err := Builtin(name)
		require.NoError(f, err)
		f.Add(text, "run.crashes=5")
	}
	f.Add("faults = {power_loss = 1}\noption = {a = {parameters = {duty = [0.1, 1]}}}", `option.a.io=["direct"]`)
	f.Fuzz(func(t *testing.T, text, override string) {
		if both := text + override; strings.Contains(both, "trace") || strings.Contains(both, "file") {
			t.Skip("it could name any file on this machine")
		}
		s := defaults()
		s.Source, s.Text, s.Overrides, s.Policies = "mine.toml", text, []string{override}, policies()
		if err := s.read(); err != nil {
			require.Regexp(t, `^(mine\.toml|--set)`, err.Error())
			return
		}
		require.NotEmpty(t, s.Options)
		for _, o := range s.Options {
			require.Positive(t, o.Crashes)
			require.Positive(t, o.Reliability.UsableBytes)
		}
	})
}
