package kafka_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/kafka"
	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/units"
)

func newDecodingServer() *kafka.Server {
	return kafka.NewServer(env.Env{}, kafka.Config{Budget: memory.Split(512 * units.MiB)})
}

func frameOf(request kmsg.Request) []byte { return kafkawire.Frame(request, 1)[4:] }

func FuzzDecode(f *testing.F) {
	for codec := kgo.CodecNone; codec <= kgo.CodecZstd; codec++ {
		records := kafkawire.Batch{Codec: codec, Records: []kafkawire.Record{{Value: []byte("value")}}}.Encode()
		f.Add(frameOf(&kmsg.ProduceRequest{Version: 7 + int16(codec),
			Topics: []kmsg.ProduceRequestTopic{{Topic: "orders", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}}}}))
	}
	for _, request := range samples() {
		f.Add(frameOf(request))
		request.SetVersion(request.MaxVersion() - 1)
		f.Add(frameOf(request))
	}
	server := newDecodingServer()
	decoder := server.NewDecoder()
	f.Fuzz(func(t *testing.T, frame []byte) {
		if len(frame) < env.HeadBytes {
			return
		}
		admission, err := server.Admit(len(frame), [env.HeadBytes]byte(frame))
		if err != nil {
			return
		}
		require.GreaterOrEqual(t, admission.CostBytes, len(frame))
		require.LessOrEqual(t, admission.CostBytes, server.Limits().MemoryBytes)
		message, err := decoder.Decode(slices.Clone(frame))
		require.NotEqual(t, err == nil, message == nil)
	})
}

func TestDensestRequestsAllocateInProportionToTheirCharge(t *testing.T) {
	const items = 20_000
	tagged := make([]kmsg.DescribeLogDirsRequestTopic, items)
	for i := range tagged {
		tagged[i].UnknownTags.Set(0, nil)
	}
	server := newDecodingServer()
	for name, c := range map[string]struct {
		request kmsg.Request
		charges int
	}{
		"names":  {&kmsg.DeleteGroupsRequest{Version: 2, Groups: make([]string, items)}, 1},
		"topics": {&kmsg.DescribeLogDirsRequest{Version: 4, Topics: make([]kmsg.DescribeLogDirsRequestTopic, items)}, 1},
		// kmsg makes a map for each item that has an unknown tag, which no real client sends.
		"tags": {&kmsg.DescribeLogDirsRequest{Version: 4, Topics: tagged}, 3},
	} {
		frame := frameOf(c.request)
		admission, err := server.Admit(len(frame), [env.HeadBytes]byte(frame))
		require.NoError(t, err)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err = server.NewDecoder().Decode(frame)
		runtime.ReadMemStats(&after)
		require.NoError(t, err)
		require.Less(t, int(after.TotalAlloc-before.TotalAlloc), c.charges*admission.CostBytes, name)
	}
}
