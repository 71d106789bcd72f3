package kafkaclient

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/io/server"
)

func TestPersistOutlastsAStoppedBrokerButNotARefusal(t *testing.T) {
	answers := []error{fmt.Errorf("unable to dial: %w", &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}), kerr.PolicyViolation, nil}
	require.ErrorIs(t, Persist(t.Context(), func() (err error) {
		err, answers = answers[0], answers[1:]
		return err
	}), kerr.PolicyViolation)
}

// fickle hangs up in place of answering, while any hang-ups are left.
type fickle struct {
	net.Conn
	hangUps *atomic.Int32
	cut     atomic.Bool
}

func (c *fickle) Write(request []byte) (int, error) {
	if c.hangUps.Load() > 0 && c.hangUps.Add(-1) >= 0 {
		c.cut.Store(true)
	}
	return c.Conn.Write(request)
}

func (c *fickle) Read(reply []byte) (int, error) {
	count, err := c.Conn.Read(reply)
	if c.cut.Load() {
		return 0, io.EOF
	}
	return count, err
}

func TestAHangUpOnANewConnectionIsRetriedOnceABrokerHasAnswered(t *testing.T) {
	config := server.DefaultConfig()
	config.DataDirs, config.Listen, config.Admin = []string{t.TempDir()}, "127.0.0.1:0", "127.0.0.1:0"
	config.SegmentBytes, config.JournalBytes, config.Log = 1<<20, 1<<20, slog.New(slog.DiscardHandler)
	broker, err := server.Start(t.Context(), config)
	require.NoError(t, err)
	defer func() { require.NoError(t, broker.Stop(t.Context())) }()

	var hangUps atomic.Int32
	client, err := Dial(t.Context(), []string{broker.Address()}, time.Minute,
		kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return &fickle{Conn: conn, hangUps: &hangUps}, err
		}))
	require.NoError(t, err)
	defer client.Close()
	hangUps.Store(3)
	_, err = kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), client)
	require.NoError(t, err)
	require.Zero(t, hangUps.Load())
}
