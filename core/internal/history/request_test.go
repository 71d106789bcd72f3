package history

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/catalog"
	"github.com/sluice/sluice/core/internal/object"
	"github.com/sluice/sluice/internal/meta"
)

func TestARequestComesBackAsItWasSent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := request{load: rapid.Bool().Draw(t, "load"), key: rapid.Make[meta.Key]().Draw(t, "key"), bound: rapid.Make[catalog.Bound]().Draw(t, "bound")}
		data := sent.encode()
		got, err := decodeRequest(data)
		require.NoError(t, err)
		require.Equal(t, sent, got)
		_, err = decodeRequest(data[:rapid.IntRange(0, len(data)-1).Draw(t, "cut")])
		require.Error(t, err)
	})
}

func TestAMalformedRequestIsAnsweredWithAFailure(t *testing.T) {
	answer := [][]byte{{1}}
	NewServer(env.Env{}, nil, 0).Serve([]byte("what"), func(given [][]byte) { answer = given })
	require.Empty(t, answer)
}

func FuzzDecode(f *testing.F) {
	f.Add(request{load: true, bound: catalog.From(7)}.encode())
	f.Add(encodeRow(object.Row{To: meta.Totals{End: 1}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := decodeRequest(data); err == nil {
			again, err := decodeRequest(r.encode())
			require.NoError(t, err)
			require.Equal(t, r, again)
		}
		if row, ok := decodeRow(data); ok {
			again, _ := decodeRow(encodeRow(row))
			require.Equal(t, row, again)
		}
	})
}
