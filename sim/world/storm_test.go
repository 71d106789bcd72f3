package world_test

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/sim/world"
)

func randomDisk(random *rand.Rand) world.DiskConfig {
	configs := []world.DiskConfig{{}, array(env.RAID1, 2), array(env.RAID10, 4), array(env.RAID5, 4), array(env.RAID6, 5)}
	config := configs[random.IntN(len(configs))]
	config.Buffered = random.IntN(2) == 0
	config.Cache = []world.Cache{world.VolatileCache, world.ProtectedCache}[random.IntN(2)]
	config.DirtyAge, config.DirtyBytes, config.PageCacheBytes = time.Millisecond, 4*block, 6*block
	config.Stall = time.Millisecond
	return config
}

func (r *rig) crashAtRandom(random *rand.Rand) world.CrashKind {
	kind := world.CrashKind(random.IntN(3))
	r.disk.SetOutcome(world.Outcome(random.IntN(5)))
	r.restart(kind)
	return kind
}

// slot is what the contract promises of one block: it holds the last letter that a sync
// covered, unless it has been written since.
type slot struct {
	submitted, completed, synced byte
}

func TestNoCrashTouchesWhatASyncCovered(t *testing.T) {
	const slots = 12
	checked := 0
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := newRig(t, seed, randomDisk(random))
		r.disk.SetRate(world.Stall, 0.1)
		file, model := r.create("log", ""), [slots]slot{}
		for letter := byte('A'); letter < 'A'+120; letter++ {
			i := random.IntN(slots)
			switch s := &model[i]; {
			case random.IntN(12) == 0:
				kind := r.crashAtRandom(random)
				file = r.open("log")
				for i, found := range []byte(r.read(file, 0, slots)) {
					s := &model[i]
					if s.submitted != 0 && (s.synced == s.submitted || kind == world.ProcessKill && s.completed == s.submitted) {
						require.Equal(t, s.submitted, found, "seed %d, block %d", seed, i)
						checked++
					} else {
						*s = slot{}
					}
				}
			case random.IntN(3) == 0:
				covered := model
				file.Sync(func(err error) {
					require.NoError(t, err)
					for i := range model {
						model[i].synced = max(model[i].synced, covered[i].completed)
					}
				})
			case s.submitted == s.completed:
				s.submitted = letter
				writing(file, i, string([]byte{letter}))(func(error) { s.completed = letter })
			}
			r.RunFor(time.Duration(random.IntN(300)) * time.Microsecond)
		}
		r.Close()
	}
	require.Greater(t, checked, 3000)
}

// storm uses every driver under every fault, and sums up what happened.
func storm(t *testing.T, seed uint64, trace io.Writer) (hash uint64, files string) {
	random := rand.New(rand.NewPCG(seed, 0))
	s := &server{rig: newRig(t, seed, randomDisk(random)), echo: true}
	defer s.Close()
	s.SetTrace(trace)
	bucket := s.AddBucket("tier", world.BucketConfig{})
	bucket.SetRate(world.LateWrite, 0.3)
	s.Network().SetDefaultLink(world.Link{Delay: world.Delay{Tail: time.Millisecond}, WindowBytes: 3000, ShortReads: 0.3, Resets: 0.02})
	for fault := world.FailedRead; fault <= world.LatentSector; fault++ {
		s.disk.SetRate(fault, 0.03)
	}
	for range 8 {
		s.listen()
		for _, name := range []string{"a", "b", "c"} {
			s.process.Env.Tasks.Go(func(task *env.Task) { s.churn(task, name, bucket) })
			s.dial().Write(frame(strings.Repeat(name, 4+random.IntN(9000))))
		}
		s.After(time.Millisecond, func() { s.Network().Partition("client", "broker") })
		s.After(3*time.Millisecond, s.Network().Calm)
		s.After(4*time.Millisecond, s.disk.ReplaceFailedMembers)
		crashed := false
		s.AfterEvents(1+random.Uint64N(300), func() { s.crashAtRandom(random); crashed = true })
		require.True(t, s.RunUntil(func() bool { return crashed }, time.Hour))
		if s.disk.Lost() {
			s.disk.Reformat()
		}
	}
	for _, name := range s.names() {
		files += name + string(s.disk.ReadFile(name))
	}
	return s.Hash(), files
}

func (r *rig) churn(task *env.Task, name string, bucket *world.Bucket) {
	random, driver := rand.New(r.process.Env.Rand), r.driver
	for {
		submit(putting(r.process.Objects(bucket), name, name))
		file, err := env.Await(task, func(done func(env.File, error)) { driver.Open(name, done) })
		if err != nil {
			file, err = env.Await(task, func(done func(env.File, error)) { driver.Create(name, done) })
		}
		for step := 0; step < 10 && err == nil; step++ {
			first := random.IntN(8)
			read := func(done func(error)) { file.Read(env.NewBuffer(4*block), int64(first)*block, done) }
			operations := []func(func(error)){
				writing(file, first, "xyz"), writing(file, first, name), read, file.Sync, driver.SyncNames,
				allocating(file, 2*first), r.renaming(name, "old"), r.removing("old"),
			}
			r.process.Env.Log.Info("step", "error", task.Do(operations[random.IntN(len(operations))]))
		}
		if err == nil {
			file.Close()
		}
	}
}

func TestASeedReplaysExactlyWithOrWithoutATraceAndBesideOtherWorlds(t *testing.T) {
	for quarter := range uint64(4) {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			seen := map[uint64]bool{}
			for seed := 20 * quarter; seed < 20*(quarter+1); seed++ {
				var first, second strings.Builder
				hash, files := storm(t, seed, nil)
				for _, trace := range []*strings.Builder{&first, &second} {
					again, filesAgain := storm(t, seed, trace)
					require.Equal(t, hash, again, "seed %d", seed)
					require.True(t, files == filesAgain, "seed %d leaves the same files", seed)
				}
				require.True(t, first.String() == second.String(), "seed %d leaves the same trace", seed)
				seen[hash] = true
			}
			require.Len(t, seen, 20)
		})
	}
}
