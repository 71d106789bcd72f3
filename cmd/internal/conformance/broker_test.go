package conformance

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cmd/internal/brokerprocess"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/io/server"
)

const (
	administrator = "admin"
	offsetsTopic  = "__consumer_offsets"
	// startPatience allows for a first download of Kafka.
	startPatience = 10 * time.Minute
)

// broker is what the script is played to.
type broker struct {
	address string
	guarded bool
	// settle returns once the broker acts on every change of metadata that it has acknowledged.
	settle func(*testing.T)
}

func startSluice(t *testing.T, guarded bool) *broker {
	config := server.DefaultConfig()
	config.Listen, config.Admin, config.DataDirs = brokerprocess.AnyPort, brokerprocess.AnyPort, []string{t.TempDir()}
	config.SegmentBytes, config.JournalBytes, config.Log = 4*units.MiB, 256*units.KiB, slog.New(slog.DiscardHandler)
	if guarded {
		config.Access.Authenticate, config.Access.Secret = true, []byte("a secret that guards nothing but this test")
		config.Access.Administrator, config.Access.AdministratorPassword = administrator, []byte(passwordOf(administrator))
	}
	running, err := server.Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, running.Stop(context.Background())) })
	return &broker{address: running.Address(), guarded: guarded, settle: func(*testing.T) {}}
}

func startKafka(t *testing.T, guarded bool) *broker {
	ports := freePorts(t, 3)
	plain, controller, locked := "127.0.0.1:"+ports[0], "127.0.0.1:"+ports[1], "127.0.0.1:"+ports[2]
	settings := []string{"offsets.topic.num.partitions=2", "transaction.state.log.num.partitions=1"}
	if guarded {
		const scram = ".sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;"
		listeners := fmt.Sprintf("PLAINTEXT://%s,SASL_PLAINTEXT://%s", plain, locked)
		settings = append(settings, "listeners="+listeners+",CONTROLLER://"+controller, "advertised.listeners="+listeners,
			"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
			"sasl.enabled.mechanisms=SCRAM-SHA-256,SCRAM-SHA-512",
			"listener.name.sasl_plaintext.scram-sha-256"+scram, "listener.name.sasl_plaintext.scram-sha-512"+scram,
			"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS;User:"+administrator)
	}
	arguments := []string{"../../sluice-bench/kafka.sh", "serve", "--data-dir", t.TempDir(), "--port", ports[0], "--controller-port", ports[1]}
	for _, setting := range settings {
		arguments = append(arguments, "--set", setting)
	}
	process, err := brokerprocess.Start("bash", arguments...)
	require.NoError(t, err)
	t.Cleanup(process.Kill)
	ctx, cancel := context.WithTimeout(t.Context(), startPatience)
	defer cancel()
	require.NoError(t, process.Await(ctx, 200*time.Millisecond, func() bool {
		conn, err := net.Dial("tcp", plain)
		return err == nil && conn.Close() == nil
	}))

	open := &broker{address: plain, settle: func(*testing.T) {}}
	c, settle := newClient(t, open, ""), metadataBarrier(open)
	c.warmUp()
	if !guarded {
		return &broker{address: plain, settle: settle}
	}
	c.addUser(administrator)
	settle(t)
	return &broker{address: locked, guarded: true, settle: settle}
}

// freePorts holds each port until it has them all, so that they differ.
func freePorts(t *testing.T, count int) (ports []string) {
	for range count {
		listener, err := net.Listen("tcp", brokerprocess.AnyPort)
		require.NoError(t, err)
		defer func() { _ = listener.Close() }()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports
}

// warmUp waits for the coordinators and the producer ids, which Kafka makes on first use.
func (c *client) warmUp() {
	for kind := range int8(2) {
		c.until(func() bool {
			return do[*kmsg.FindCoordinatorResponse](c, at(3, findRequest(kind, "warm"))).ErrorCode == 0
		})
	}
	for _, group := range []string{"a", "b"} { // one in each partition
		c.until(func() bool { return do[*kmsg.OffsetFetchResponse](c, at(7, committedRequest(group))).ErrorCode == 0 })
	}
	for _, transactional := range []*string{nil, new("warm")} {
		c.until(func() bool {
			return do[*kmsg.InitProducerIDResponse](c, producerIDRequest(transactional)).ErrorCode == 0
		})
	}
}

// metadataBarrier is for Kafka, whose controller acknowledges a change before its broker has heard of it.
// Changes are applied in order, so once a second later one shows, the work on the first is over.
func metadataBarrier(b *broker) func(*testing.T) {
	var mutex sync.Mutex
	mark := 1_000_000_000
	return func(t *testing.T) {
		mutex.Lock()
		defer mutex.Unlock()
		c := newClient(t, b, "")
		defer c.hangUp()
		for range 2 {
			mark++
			c.must(editRequest(topicResource, offsetsTopic, set("retention.ms", strconv.Itoa(mark))))
			c.until(func() bool {
				shown := do[*kmsg.DescribeConfigsResponse](c, settingsRequest(topicResource, offsetsTopic, "retention.ms"))
				return *shown.Resources[0].Configs[0].Value == strconv.Itoa(mark)
			})
		}
	}
}
