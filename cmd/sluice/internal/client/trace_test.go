package client

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/program"
)

func TestATraceHasTimesAndSizesInOrderWithinItsLimits(t *testing.T) {
	address := startBroker(t, t.TempDir()).Address()
	execute(t, program.Succeeded, "topic", "create", "-b", address, "-p", "2", "--", "logs", "-odd", "empty")
	producer, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	require.NoError(t, err)
	defer producer.Close()
	began := time.Now().Add(-time.Hour).Truncate(time.Second)
	record := func(topic string, partition int32, millis, size int) *kgo.Record {
		return &kgo.Record{Topic: topic, Partition: partition, Timestamp: began.Add(time.Duration(millis) * time.Millisecond), Value: make([]byte, size)}
	}
	keyed := record("logs", 0, 250, 10)
	keyed.Key, keyed.Headers = []byte("secret"), []kgo.RecordHeader{{Key: "h", Value: []byte("abc")}}
	require.NoError(t, producer.ProduceSync(t.Context(), keyed, record("logs", 0, 2000, 40), record("logs", 0, 3000, 50),
		record("logs", 1, 0, 1), record("logs", 1, 1500, 30), record("logs", 1, 4001, 60), record("-odd", 1, 100, 7)).FirstErr())

	at := func(seconds time.Duration) string { return began.Add(seconds * time.Second).Format(time.RFC3339) }
	for arguments, want := range map[string]string{
		"logs":               "0.000,1,logs,1 0.250,20,logs,0 1.500,30,logs,1 2.000,40,logs,0 3.000,50,logs,0 4.001,60,logs,1",
		"logs --count 3":     "0.000,1,logs,1 0.250,20,logs,0 1.500,30,logs,1",
		"logs --duration 2s": "0.000,1,logs,1 0.250,20,logs,0 1.500,30,logs,1",
		"logs --to 1":        "0.000,1,logs,1 0.250,20,logs,0",
		"logs -p 0 -f -n 2":  "0.000,20,logs,0 1.750,40,logs,0",
		"-n 2 -- logs -odd":  "0.000,1,logs,1 0.100,7,'-odd,1",
		"logs --from " + at(1) + " --to " + at(3): "0.000,30,logs,1 0.500,40,logs,0",
	} {
		out, _ := execute(t, program.Succeeded, strings.Fields("trace record -b "+address+" "+arguments)...)
		require.Equal(t, "time,bytes,topic,partition\n"+strings.ReplaceAll(want, " ", "\n")+"\n", out, arguments)
	}

	out, _ := execute(t, program.Succeeded, "trace", "record", "-b", address, "logs", "--json", "-n", "1")
	require.JSONEq(t, `{"time":0,"bytes":1,"topic":"logs","partition":1}`, out)

	for arguments, want := range map[string]string{"empty": "no records to trace", "missing": `"missing"`, "logs -p 2": "no partition 2"} {
		out, messages := execute(t, program.Failed, strings.Fields("trace record -b "+address+" "+arguments)...)
		require.Empty(t, out)
		require.Contains(t, messages, want)
	}
	for _, arguments := range []string{"", "logs -n 0", "logs --to 5 --follow", "logs --duration 5"} {
		execute(t, program.Misused, strings.Fields("trace record -b "+address+" "+arguments)...)
	}
}
