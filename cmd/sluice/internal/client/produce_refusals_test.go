package client

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// scripted is a connection that swallows writes and answers with fixed bytes.
type scripted struct {
	net.Conn
	answer io.Reader
}

func (s scripted) Read(buffer []byte) (int, error) { return s.answer.Read(buffer) }
func (scripted) Write(buffer []byte) (int, error)  { return len(buffer), nil }

// exchange passes one produce request and its answer through a connection that is overheard.
func exchange(t *testing.T, heard *refusals, answer kmsg.ProduceResponseTopicPartition) {
	const version, correlation = 9, 7
	response := kmsg.ProduceResponse{Version: version, Topics: []kmsg.ProduceResponseTopic{
		{Topic: "logs", Partitions: []kmsg.ProduceResponseTopicPartition{answer}},
	}}
	body := response.AppendTo([]byte{0, 0, 0, correlation, 0})
	frame := append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
	conn := &overheard{Conn: scripted{answer: iotest.OneByteReader(bytes.NewReader(frame))}, refusals: heard}
	_, err := conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, &kmsg.ProduceRequest{Version: version}, correlation))
	require.NoError(t, err)
	passed, err := io.ReadAll(conn)
	require.NoError(t, err)
	require.Equal(t, frame, passed)
}

func TestTheBrokersOwnWordsExplainARefusalUntilItAcceptsAgain(t *testing.T) {
	var heard refusals
	exchange(t, &heard, kmsg.ProduceResponseTopicPartition{ErrorCode: kerr.NotEnoughReplicas.Code, ErrorMessage: new("the disk is full")})
	require.EqualError(t, heard.explain(fmt.Errorf("gave up: %w", kerr.NotEnoughReplicas)), "the disk is full (NOT_ENOUGH_REPLICAS)")
	require.NotContains(t, heard.explain(kerr.InvalidRecord).Error(), "disk")

	exchange(t, &heard, kmsg.ProduceResponseTopicPartition{})
	require.NoError(t, heard.latest())
}
