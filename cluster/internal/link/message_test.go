package link

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

// frameOf leaves out the length that the network reads.
func frameOf(t require.TestingT, m *Message) []byte {
	data := bytes.Join(m.Encode(nil), nil)
	require.EqualValues(t, len(data)-4, binary.BigEndian.Uint32(data))
	return data[4:]
}

func TestAMessageComesBackAsItWasSent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := func() uint64 { return rapid.Uint64().Draw(t, "number") }
		sent := &Message{Cluster: meta.ClusterID{3: byte(number())}, From: meta.NodeID(number()), Call: number(), Blobs: [][]byte{}}
		switch number() % 3 {
		case 0:
			sent.Beat = &Beat{Join: meta.Join{Home: meta.Home(number()), Roles: meta.Roles(number() % 16)}, Sent: env.Instant(number()),
				Directories: []Directory{{ID: meta.StoreID(number()), Failing: true}}}
		case 1:
			sent.Update = &Update{Index: number(), Refused: rapid.String().Draw(t, "refused")}
		default:
			sent.Transfer = new(meta.NodeID(number() % 2))
		}
		for _, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 4096, 4097}), 0, 4).Draw(t, "sizes") {
			sent.Blobs = append(sent.Blobs, bytes.Repeat([]byte{byte(number())}, size))
		}
		frame := frameOf(t, sent)
		require.NoError(t, admit(len(frame), [env.HeadBytes]byte(frame)))
		got, err := decode(frame)
		require.NoError(t, err)
		require.Equal(t, sent, got)

		_, err = decode(frame[:number()%uint64(len(frame))])
		require.ErrorIs(t, err, errMalformed)
		_, err = decode(append(frame, 0))
		require.ErrorIs(t, err, errMalformed)
	})
}

func TestAnotherVersionOrProtocolIsRefusedWithTheReason(t *testing.T) {
	head := [env.HeadBytes]byte(frameOf(t, new(Message)))
	require.ErrorIs(t, admit(frameBytesMax+1, head), errMalformed)
	head[len(magic)]++
	require.ErrorContains(t, admit(100, head), "different versions: that one 2, and this one 1")
	require.ErrorContains(t, admit(100, [env.HeadBytes]byte{0, 18}), "only for other nodes")
}

func FuzzDecode(f *testing.F) {
	f.Add(frameOf(f, &Message{Beat: &Beat{Applied: 7}, Blobs: [][]byte{nil, {1}}}))
	f.Add(frameOf(f, &Message{Update: &Update{Snapshot: true}}))
	f.Fuzz(func(t *testing.T, frame []byte) {
		if m, err := decode(frame); err == nil {
			again, err := decode(frameOf(t, m))
			require.NoError(t, err)
			require.Equal(t, frameOf(t, m), frameOf(t, again))
		}
	})
}
