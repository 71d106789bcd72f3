package kafka

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/kafkawire"
)

// Produce is read and answered by hand, so kmsg is the judge of both.
func FuzzProduceAgreesWithKmsg(f *testing.F) {
	api := apiFor(kmsg.Produce)
	versions := uint8(api.most - produceVersionMin + 1)
	for choice := range versions {
		records := kafkawire.Batch{Codec: kgo.CompressionCodecType(choice % 5), Records: []kafkawire.Record{{Value: []byte("value")}}}.Encode()
		f.Add(choice, (&kmsg.ProduceRequest{Version: produceVersionMin + int16(choice), Acks: -1, Topics: []kmsg.ProduceRequestTopic{
			{Topic: "orders", Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: 3, Records: records}, {Partition: 1}}},
			{Topic: "idle"},
			{Topic: "clicks", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records[1:]}}},
		}}).AppendTo(nil))
	}
	var d decoder
	f.Fuzz(func(t *testing.T, choice uint8, body []byte) {
		want := kmsg.ProduceRequest{Version: produceVersionMin + int16(choice%versions)}
		wantErr := want.ReadFrom(body)
		var frame []byte
		if want.IsFlexible() {
			frame = []byte{0} // the header's tags
		}
		got, err := d.produce(&kbin.Reader{Src: append(frame, body...)}, want.Version)
		if errors.Is(err, errTooManyParts) {
			return
		}
		if require.Equal(t, wantErr == nil, err == nil, "kmsg: %v, ours: %v", wantErr, err); err != nil {
			return
		}
		require.Equal(t, want.Acks, got.acks)

		got.call = &call{api: api, version: want.Version, flexible: want.IsFlexible(), correlation: 1}
		reply := kmsg.ProduceResponse{Version: want.Version}
		require.NoError(t, kafkawire.Decode(got.Encode(nil)[0][4:], 1, &reply))
		require.Len(t, reply.Topics, len(want.Topics))
		parts := got.parts
		for i, topic := range want.Topics {
			require.Equal(t, topic.Topic, reply.Topics[i].Topic)
			require.Len(t, reply.Topics[i].Partitions, len(topic.Partitions))
			for j, sent := range topic.Partitions {
				answer := reply.Topics[i].Partitions[j]
				require.Equal(t, sent.Partition, answer.Partition)
				if answer.ErrorCode == 0 {
					require.Len(t, parts[j].Batch.Batch, len(sent.Records))
				} else {
					require.EqualValues(t, -1, answer.BaseOffset)
				}
			}
			parts = parts[len(topic.Partitions):]
		}
	})
}
