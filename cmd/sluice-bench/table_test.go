package main

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/units"
)

func TestEveryTrialHasWorkloadsThatCanRunAndRowsThatCanBeFilled(t *testing.T) {
	table := tabulation{lines: filepath.Join(t.TempDir(), "app.log"), tier: "s3://bucket"}
	require.NoError(t, os.WriteFile(table.lines, []byte("a line\n"), 0o600))
	heats, err := table.choose(nil)
	require.NoError(t, err)
	require.Len(t, heats, len(trials))

	everything := &result{BacklogMiBPerSecond: 1, EndToEnd: &percentiles{}, Broker: &cost{}, LoopPercent: 1, ReadyAfterKillSeconds: 1, IdleCPUPercent: new(0.0)}
	for _, h := range heats {
		runs := map[string][]*result{}
		for _, e := range h.entrants {
			runs[e.name] = []*result{everything}
		}
		for _, f := range h.judge(runs) {
			require.NotNil(t, f.Value, "%s: %s", h.name, f.Figure)
			require.Equal(t, f.Against != "", f.AgainstValue != nil, "%s: %s", h.name, f.Figure)
		}
	}
}

func TestATrialThatLacksItsInputIsLeftOutUnlessItIsNamed(t *testing.T) {
	table := tabulation{arena: arena{progress: io.Discard}}
	heats, err := table.choose(nil)
	require.NoError(t, err)
	require.Len(t, heats, len(trials)-2)
	for name, message := range map[string]string{"logs": "needs --lines", "tier": "needs --tier", "fast": `there is no trial "fast"`} {
		_, err = table.choose([]string{"one-topic", name})
		require.ErrorContains(t, err, message)
	}
}

func TestTheTableSaysWhichTargetsAreMissed(t *testing.T) {
	run := func(rate, cpu float64) *result {
		return &result{MiBPerSecond: rate, Broker: &cost{CPUSecondsPerGiB: cpu}}
	}
	rows := []row{versusKafka(throughput, ahead), versusKafka(brokerCPU, goal{atMost, 0.5, ofRatio}, goal{below, 3, ofValue}), loopRow}
	findings := trial{rows: rows}.judge(map[string][]*result{
		sluiceName: {run(300, 2), run(100, 1), run(200, 9)},
		kafkaName:  {run(200, 4)},
	})
	require.Equal(t, "| Load | MiB/s | 200 (100 to 300) | Kafka: 200 (200 to 200) | 1.00 | ratio above 1: **missed** |\n"+
		"|  | Broker CPU, s/GiB | 2.00 (1.00 to 9.00) | Kafka: 4.00 (4.00 to 4.00) | 0.50 | ratio at most 0.5: met; below 3: met |\n"+
		"|  | The loop, % of the broker's CPU |  |  |  | below 25: **missed** |\n", markdown("Load", findings))
}

func TestTheLoopIsChargedForItsTasksAndNotForItsPosters(t *testing.T) {
	stack := func(count int64, names ...string) *profile.Sample {
		sample := &profile.Sample{Value: []int64{count}}
		for _, name := range names {
			sample.Location = append(sample.Location, &profile.Location{Line: []profile.Line{{Function: &profile.Function{Name: name}}}})
		}
		return sample
	}
	require.InDelta(t, 30, loopShare(&profile.Profile{Sample: []*profile.Sample{
		stack(2, "runtime.memmove", "sluice/io/loop.(*Loop).runBatchAndUnlock", "sluice/io/loop.(*Loop).Post"),
		stack(1, "sluice/core/env.(*Tasks).Go.func1"),
		stack(7, "sluice/io/loop.(*Loop).Post"),
	}}), 1e-9)
}

func TestTheFloorStoresAllThatItIsSent(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer func() { require.NoError(t, file.Close()) }()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { require.NoError(t, listener.Close()) }()
	sender, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	receiver, err := listener.Accept()
	require.NoError(t, err)
	stored := make(chan error)
	go func() { stored <- storeAll(receiver, file) }()

	sent, err := feed(sender, 15*units.MiB, time.Now().Add(time.Hour))
	require.NoError(t, err)
	require.EqualValues(t, 16*units.MiB, sent)
	require.NoError(t, sender.Close())
	require.NoError(t, <-stored)
	require.NoError(t, receiver.Close())
	data, err := os.ReadFile(file.Name())
	require.NoError(t, err)
	require.True(t, slices.Equal(data, slices.Repeat(data[:floorBufferSize], 4)) && slices.Max(data) > 0)
}
