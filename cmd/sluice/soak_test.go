package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/s3test"
	"github.com/sluice/sluice/internal/units"
)

var soakLength = flag.Duration("soak", 20*time.Minute, "how long BenchmarkSoak goes on")

const (
	soakRound = 75 * time.Second
	// soakRetention leaves an audit time on a busy machine, and is over within the first quarter.
	soakRetention = 3 * time.Minute
	// soakDowntime outlasts a lease, so that whatever can fail over does.
	soakDowntime = 7 * time.Second
)

var soakOutages = []s3test.Outage{s3test.Disconnecting, s3test.Silent, s3test.Throttling, s3test.LosingReplies}

// soak is three nodes under load. The first is never killed, so that whatever it leaks adds up.
type soak struct {
	*testCluster
	elder   *node
	streams []*stream
	flood   *stream
}

// BenchmarkSoak repeats one round of faults, and measures at the same calm moment of each.
// docs/cluster.md has the command.
func BenchmarkSoak(b *testing.B) {
	s := startSoak(b)
	var rounds []usage
	began := time.Now()
	for round, end := 0, time.Now().Add(*soakLength-soakRound/4); time.Now().Before(end); round++ {
		opened := time.Now()
		for _, fault := range []func(int){s.kill, s.cutTier, s.fillDisk} {
			fault(round)
			s.audit()
		}
		faulty := time.Since(opened)
		time.Sleep(max(time.Until(opened.Add(soakRound)), 5*time.Second))
		s.discardStranded()
		rounds = append(rounds, s.usage())
		fmt.Printf("round %d, with %.0f s of faults: %s\n", round+1, faulty.Seconds(), rounds[round])
		s.audit()
	}
	b.ReportMetric(time.Since(began).Minutes(), "minutes")
	for _, stream := range s.streams {
		stream.finish(b)
	}
	requireLevel(b, rounds)
	s.requireTierEmpties(b)
	for _, n := range s.nodes {
		require.NoError(b, n.Stop())
	}
}

func startSoak(b *testing.B) *soak {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		b.Skip("mounting file systems takes root on Linux")
	}
	s := &soak{testCluster: planCluster(b, startMinIOBucket(b), 3)}
	for id := range core.NodeID(3) {
		disk := mountSmallDisk(b)
		// The caches must be full before the rounds that are compared. With 128 MiB they go on filling for the whole soak.
		s.plan(id+1, both, "--memory=64MiB", "--tier-interval=1s").directory = filepath.Join(disk, "data")
	}
	s.elder = s.nodes[1]
	s.start(s.elder, s.nodes[2], s.nodes[3])
	s.flood = startStream(s.elder.broker, guarantee{topic: "flood", level: "synced"}, 128*units.KiB)
	s.streams = []*stream{s.flood}
	for _, p := range soakGuarantees {
		steady := startStream(s.elder.broker, p, 500)
		steady.sendSteadily(400)
		s.streams = append(s.streams, steady)
	}
	s.audit()
	return s
}

func mountSmallDisk(t testing.TB) string {
	path := t.TempDir()
	execute(t, "", "mount", "-t", "tmpfs", "-o", "size=1g", "soak", path).succeeded(t)
	t.Cleanup(func() { assert.NoError(t, exec.Command("umount", path).Run()) })
	return path
}

// audit waits for the load to get through everywhere, and reads back what it has sent.
func (s *soak) audit() {
	for _, stream := range s.streams {
		stream.probe()
	}
	for _, stream := range s.streams {
		stream.audit()
	}
	require.False(s.t, s.t.Failed())
}

// kill takes the other two nodes in turn, each as the active master and as a standby.
func (s *soak) kill(round int) {
	victim, active := s.nodes[core.NodeID(2+round%2)], s.elder
	if round%4 < 2 {
		active = victim
	}
	s.elder.persist("master", "transfer", fmt.Sprint(active.id))
	victim.Kill()
	require.ErrorContains(s.t, victim.Wait(), "signal: killed", "node %d had ended by itself", victim.id)
	time.Sleep(soakDowntime)
	s.start(victim)
	s.elder.persist("broker", "rebalance")
}

func (s *soak) cutTier(round int) {
	s.remote.proxy.SetOutage(soakOutages[round%len(soakOutages)])
	time.Sleep(soakDowntime)
	s.remote.proxy.SetOutage(s3test.Up)
}

// fillDisk takes every free block of one node's disk. The node would go on in the segments that it has, so the
// tier is cut and the node flooded until it refuses writes. In every other round the tier returns before the room.
func (s *soak) fillDisk(round int) {
	partition := int32(round % streamPartitions)
	owner := s.nodes[s.flood.owner(partition)]
	ballast, err := os.Create(filepath.Join(filepath.Dir(owner.directory), "ballast"))
	require.NoError(s.t, err)
	block := make([]byte, units.MiB)
	press := func() {
		for err = nil; err == nil; {
			_, err = ballast.Write(block)
		}
		require.ErrorIs(s.t, err, syscall.ENOSPC)
	}
	defer func() {
		s.remote.proxy.SetOutage(s3test.Up)
		assert.NoError(s.t, errors.Join(ballast.Close(), os.Remove(ballast.Name())))
	}()

	const refusals = `sluice_request_errors_total{error="NOT_ENOUGH_REPLICAS"`
	before := owner.metric(refusals)
	s.remote.proxy.SetOutage(s3test.Disconnecting)
	await(s.t, func() bool {
		press()
		s.flood.burst(partition, 128)
		return owner.metric("sluice_directory_full") > 0 && owner.metric(refusals) > before
	})
	if round%2 == 0 {
		s.remote.proxy.SetOutage(s3test.Up)
	}
	for until := time.Now().Add(soakDowntime / 2); time.Now().Before(until); time.Sleep(100 * time.Millisecond) {
		press()
	}
}

// discardStranded does the operator's part: what a failover has left on a disk stays until it is deleted.
func (s *soak) discardStranded() {
	for _, n := range s.nodes {
		paths, err := filepath.Glob(filepath.Join(n.directory, "*"+core.StrandedSuffix))
		require.NoError(s.t, err)
		for _, path := range paths {
			require.NoError(s.t, os.Remove(path))
		}
	}
}
