package network

import (
	"crypto/tls"
	"io"
	"net"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The clients run in this process, so the CPU and allocations reported include theirs.

func BenchmarkUpload1MiB(b *testing.B) {
	benchmark(b, 4, framed(acknowledgeIt, 1<<20), len(acknowledgement))
}

func BenchmarkDownload1MiB(b *testing.B) { benchmark(b, 4, framed(download, 100), len(downloaded)) }

func BenchmarkTinyRequestsOn1Connection(b *testing.B) {
	benchmark(b, 1, framed(acknowledgeIt, 100), len(acknowledgement))
}

func BenchmarkTinyRequestsOn200Connections(b *testing.B) {
	benchmark(b, 200, framed(acknowledgeIt, 100), len(acknowledgement))
}

func benchmark(b *testing.B, connections int, request []byte, replyBytes int) {
	b.Run("plain", func(b *testing.B) { measure(b, nil, connections, request, replyBytes) })
	b.Run("TLS", func(b *testing.B) { measure(b, nodesTLS, connections, request, replyBytes) })
}

func measure(b *testing.B, config *tls.Config, connections int, request []byte, replyBytes int) {
	limits := roomy
	limits.Idle, limits.Stall = 10*time.Minute, 30*time.Second
	n := newNetwork(b)
	n.Encrypt("", config)
	e := startEchoOn(b, n, limits)
	peers := make([]net.Conn, connections)
	for i := range peers {
		if peers[i] = e.dial(b); config != nil {
			session := tls.Client(peers[i], config)
			require.NoError(b, session.Handshake())
			peers[i] = session
		}
	}
	b.SetBytes(int64(len(request) + replyBytes))
	b.ReportAllocs()
	b.ResetTimer()
	before := cpuTime(b)
	var clients sync.WaitGroup
	for i, peer := range peers {
		clients.Go(func() {
			var err error
			reply := make([]byte, replyBytes)
			for n := i; n < b.N && err == nil; n += connections {
				if _, err = peer.Write(request); err == nil {
					_, err = io.ReadFull(peer, reply)
				}
			}
			assert.NoError(b, err)
		})
	}
	clients.Wait()
	b.ReportMetric(float64(cpuTime(b)-before)/float64(b.N), "cpu-ns/op")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
