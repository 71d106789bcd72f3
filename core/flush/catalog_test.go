package flush

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func parse(t *testing.T, text string) Policy {
	t.Helper()
	policy, err := Builtin().Parse(text)
	require.NoError(t, err)
	return policy
}

func TestParametersAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]Policy{
		"every:records=1000,bytes=4MiB,interval=10s": &every{records: 1000, bytes: 4 << 20, interval: 10 * time.Second},
		"every : bytes = 4 MiB , interval = 250 ms":  &every{bytes: 4 << 20, interval: 250 * time.Millisecond},
		"every:bytes=4MB":                     &every{bytes: 4_000_000},
		"adaptive:":                           &adaptive{duty: 0.05, sync: syncer{fill: 0.4}},
		"adaptive:fill=1,duty=0.5":            &adaptive{duty: 0.5, sync: syncer{fill: 1}},
		"stripe:bytes=256KiB,wait=1s,fill=.1": &stripe{bytes: 256 << 10, wait: time.Second, sync: syncer{fill: 0.1}},
	} {
		require.Equal(t, want, parse(t, text), text)
	}
}

func TestAMistakeInAPolicyIsRefusedWithItsCause(t *testing.T) {
	for text, message := range map[string]string{
		"":                          `no flush policy "": use adaptive, every, stripe`,
		"evry:records=1":            `no flush policy "evry"`,
		"every":                     "give at least one of records, bytes and interval",
		"every:records=0":           "give at least one of",
		"every:record=5":            `"record" is not a parameter: use records, bytes, interval`,
		"every:records":             `"records" is not of the form name=value`,
		"every:records=1,000":       `"000" is not of the form name=value`,
		"every:records=1,records=2": `"records" is given twice`,
		"every:records=-1":          `records: "-1" is not a whole number`,
		"every:interval=10":         `interval: "10" is not a duration`,
		"every:interval=-1s":        `interval: "-1s" is not a duration`,
		"every:bytes=4s":            `bytes: "4s" is not a size`,
		"adaptive:duty=0":           `duty: "0" is not a number above 0 and at most 1`,
		"adaptive:fill=NaN":         `fill: "NaN" is not a number`,
		"stripe:bytes=1MB":          "bytes must be a multiple of 4096",
	} {
		_, err := Builtin().Parse(text)
		require.ErrorContains(t, err, message, text)
	}
}

func TestAnAddedPolicyStaysInItsOwnCatalog(t *testing.T) {
	catalog := Builtin()
	catalog["mine"] = func(*Parameters) (Policy, error) { return new(every), nil }
	_, err := catalog.Parse("mine")
	require.NoError(t, err)
	_, err = catalog.Parse("mine:wait=1s")
	require.EqualError(t, err, `flush policy mine: "wait" is not a parameter: there are none`)
	require.NotContains(t, Builtin(), "mine")
}

func TestACapChangesOnlyTheLimitsThatAreGiven(t *testing.T) {
	standard, lifted := DefaultCap(), NoCap()
	for text, want := range map[string]Cap{
		"":                            standard,
		"records=1020":                {1020, standard.Bytes, standard.Age},
		"age=unlimited, bytes=4 MiB":  {standard.Records, 4 << 20, lifted.Age},
		"records=9223372036854775807": {lifted.Records, standard.Bytes, standard.Age},
		"unlimited":                   lifted,
	} {
		got, err := standard.With(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for text, message := range map[string]string{"record=1": "use records, bytes, age", "age=5": "not a duration", "none": "name=value"} {
		_, err := standard.With(text)
		require.ErrorContains(t, err, message)
	}
}

func TestADegradedCapIsAQuarterOfEachLimitThatIsNotLifted(t *testing.T) {
	limit := Cap{Records: 1000, Bytes: NoCap().Bytes, Age: time.Second}
	require.Equal(t, Cap{Records: 250, Bytes: NoCap().Bytes, Age: 250 * time.Millisecond}, limit.Degraded())
}

func FuzzACapIsPrintedAsItIsRead(f *testing.F) {
	for _, seed := range []string{"unlimited", "records=1020", "bytes=1.5MB,age=7d", "age=unlimited,records=0", "="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		limit, err := DefaultCap().With(text)
		if err != nil || limit.Bytes > 1<<53 && limit.Bytes < NoCap().Bytes { // Sizes are read as floats.
			return
		}
		again, err := Cap{}.With(limit.String())
		require.NoError(t, err)
		require.Equal(t, limit, again)
	})
}

// A policy that left data unsynced and set no timer would lean on the store's cap alone.
func FuzzAPolicyThatParsesDecidesSoundly(f *testing.F) {
	for _, seed := range []string{"adaptive:duty=1e-300", "stripe:bytes=8KiB,wait=0s", "every:interval=1ns", "every:interval=2562047h", "every:,"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		policy, err := Builtin().Parse(text)
		if err != nil {
			return
		}
		s := newStore(policy, raid5)
		s.SyncLatency = time.Millisecond
		d := s.arrive(1, 100)
		require.Zero(t, d.Align%4096)
		if counted, ok := policy.(*every); !ok || counted.interval > 0 {
			require.True(t, d.Sync || d.Wake > 0, "%+v", d)
		}
	})
}
