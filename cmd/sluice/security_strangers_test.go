package main

import (
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/internal/units"
)

// crowd opens connections that never log in, and stop in each place where the broker holds most for them.
func (l lock) crowd(address string, count int, unfinished []byte) {
	hello := slices.Concat([]byte{0x16, 3, 1, 0x40, 0, 1, 0, 0xff, 0xff}, make([]byte, 16<<10-4), []byte{0x16, 3, 1, 0x40, 0}, make([]byte, 7<<10))
	for i := range count {
		socket, err := net.Dial("tcp", address)
		require.NoError(l.t, err)
		l.t.Cleanup(func() { _ = socket.Close() })
		// A write may fail, as the broker may have closed the connection already.
		switch i % 3 {
		case 1:
			_, _ = socket.Write(hello)
		case 2:
			_, _ = tls.Client(socket, l.authority.Client()).Write(unfinished)
		}
	}
}

// outlastStrangers has one client at work throughout, and others log in while the crowd is there.
func outlastStrangers(t testing.TB, count int, memory units.Bytes) *broker {
	const waves = 5
	l := newLock(t)
	b := startBroker(t, l.serving("--memory", memory.String())...)
	working := b.client(append(l.root().Options(), kgo.DefaultProduceTopic("logs"), kgo.AllowAutoTopicCreation())...)
	for range waves {
		l.crowd(b.Brokers, count/waves, append([]byte{0, 0, 0x10, 0}, make([]byte, 4000)...))
		l.crowd(b.Admin, count/waves, []byte("GET /v1/losses HTTP/1.1\r\nX: "+strings.Repeat("x", 15<<10)))
		require.NoError(t, working.ProduceSync(patiently(t), kgo.StringRecord("line")).FirstErr())
	}
	require.Equal(t, strings.Repeat("line\n", waves), b.run(l.asRoot("consume", "logs")...))
	b.admin(l.asRoot("losses")...)
	return b
}

// With the least memory there are places for a few dozen.
func TestStrangersKeepNobodyOut(t *testing.T) {
	t.Parallel()
	outlastStrangers(t, 150, 32*units.MiB)
}

// BenchmarkStrangers puts 5,000 on the Kafka port and as many on the admin port. It needs Linux.
func BenchmarkStrangers(b *testing.B) {
	for _, memory := range []units.Bytes{64 * units.MiB, 512 * units.MiB} {
		b.Run(memory.String(), func(b *testing.B) {
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", outlastStrangers(b, 5000, memory).ID()))
			require.NoError(b, err)
			_, peak, _ := strings.Cut(string(status), "\nVmHWM:")
			var kibibytes float64
			_, err = fmt.Sscan(peak, &kibibytes)
			require.NoError(b, err)
			b.ReportMetric(kibibytes/1024, "peak-RSS-MiB")
		})
	}
}
