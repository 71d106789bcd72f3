package object

import (
	"bytes"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestADeadlineGrowsWithProgressButCatchesAStallAndATrickle(t *testing.T) {
	// Time in here is simulated.
	synctest.Test(t, func(t *testing.T) {
		const seconds = 600
		lasts := func(bytesInSecond func(second int) int) int {
			ctx, limit := usualPace.begin(t.Context())
			defer limit.stop()
			for second := range seconds {
				limit.moved(bytesInSecond(second))
				time.Sleep(time.Second)
				if synctest.Wait(); ctx.Err() != nil {
					return second + 1
				}
			}
			return seconds
		}
		require.Equal(t, seconds, lasts(func(int) int { return usualPace.bytesPerSecondMin }))
		require.Equal(t, 31, lasts(func(int) int { return 1 }))
		require.Equal(t, 39, lasts(func(second int) int {
			if second < 10 {
				return 100 << 20
			}
			return 0
		}))
	})
}

func TestEachByteOfABodyEarnsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, limit := usualPace.begin(t.Context())
		defer limit.stop()
		data := make([]byte, 100*usualPace.bytesPerSecondMin)

		_, err := io.Copy(io.Discard, slowly{&loan{rest: data, limit: limit}})
		require.NoError(t, err)
		require.NoError(t, ctx.Err())

		_, err = download(slowly{bytes.NewReader(data)}, int64(len(data)), limit)
		require.NoError(t, err)
		require.NoError(t, ctx.Err())
	})
}

// slowly reads at the slowest pace that is allowed.
type slowly struct{ io.Reader }

func (s slowly) Read(buffer []byte) (int, error) {
	count, err := s.Reader.Read(buffer[:min(len(buffer), usualPace.bytesPerSecondMin)])
	time.Sleep(time.Duration(count) * time.Second / time.Duration(usualPace.bytesPerSecondMin))
	return count, err
}
