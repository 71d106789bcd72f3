package powercut

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/cmd/internal/brokerprocess"
	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/faults/rig"
)

// subject is one row of the report.
type subject struct {
	rig.Subject
	name string
	// promises is false for Kafka, which promises nothing of a power cut without replicas.
	promises bool
}

func (o *options) subjects() (subjects []subject, err error) {
	if o.kafkaScript != "" {
		if _, err := os.Stat(o.kafkaScript); err != nil {
			return nil, fmt.Errorf("--kafka: %w", err)
		}
		return []subject{{name: "kafka", Subject: rig.Subject{Start: o.startKafka, Cap: flush.NoCap()}}}, nil
	}
	limit, err := flush.DefaultCap().With(o.maxExposed)
	if err != nil {
		return nil, fmt.Errorf("--max-exposed: %w", err)
	}
	o.maxExposed = limit.String()
	if o.binary == "" {
		// Another build may have policies that this one lacks.
		if _, err := flush.Builtin().Parse(o.flush); err != nil {
			return nil, fmt.Errorf("--flush: %w", err)
		}
		if o.binary, err = os.Executable(); err != nil {
			return nil, fmt.Errorf("find this program, or give --sluice: %w", err)
		}
	}
	if len(o.levels) == 0 {
		return nil, fmt.Errorf("--levels is empty: give memory, written or synced")
	}
	for _, level := range o.levels {
		if !slices.Contains(levels, level) {
			return nil, fmt.Errorf("--levels: %q is not memory, written or synced", level)
		}
		s := rig.Subject{Start: o.startSluice, Settings: map[string]string{"durability": level}}
		if level != "synced" {
			s.Cap = limit
		}
		subjects = append(subjects, subject{Subject: s, name: level, promises: true})
	}
	return subjects, nil
}

func (o *options) startSluice(ctx context.Context, directory string) (rig.Broker, error) {
	sluice, err := brokerprocess.StartSluice(ctx, o.binary, directory, brokerprocess.AnyPort,
		"--io", o.io.String(), "--flush", o.flush, "--max-exposed", o.maxExposed)
	if err != nil {
		return rig.Broker{}, err
	}
	return rig.Broker{Address: sluice.Brokers, Admin: sluice.Admin, Kill: sluice.Kill}, nil
}

// kafkaDefaults undoes what kafka.sh tunes for benchmarks.
var kafkaDefaults = []string{
	"socket.send.buffer.bytes=102400", "socket.receive.buffer.bytes=102400", "group.initial.rebalance.delay.ms=3000",
	"log.segment.delete.delay.ms=60000", "log.initial.task.delay.ms=30000",
}

func (o *options) startKafka(ctx context.Context, directory string) (_ rig.Broker, err error) {
	// Kafka's metadata remembers its ports, so they stay the same across restarts.
	if o.kafkaPorts == nil {
		if o.kafkaPorts, err = unusedPorts(2); err != nil {
			return rig.Broker{}, err
		}
	}
	arguments := []string{o.kafkaScript, "serve", "--data-dir", directory, "--port", o.kafkaPorts[0], "--controller-port", o.kafkaPorts[1]}
	for _, setting := range kafkaDefaults {
		arguments = append(arguments, "--set", setting)
	}
	process, err := brokerprocess.Start("bash", arguments...)
	if err != nil {
		return rig.Broker{}, fmt.Errorf("start Kafka: %w", err)
	}
	address := "127.0.0.1:" + o.kafkaPorts[0]
	if err := process.Await(ctx, 200*time.Millisecond, func() bool {
		client, err := kafkaclient.Dial(ctx, []string{address}, time.Second)
		if err == nil {
			client.Close()
		}
		return err == nil
	}); err != nil {
		return rig.Broker{}, fmt.Errorf("start Kafka: %w", err)
	}
	return rig.Broker{Address: address, Kill: process.Kill}, nil
}

// unusedPorts looks below the range from which the kernel hands out ports, where no other
// program is given one by chance while Kafka is down.
func unusedPorts(count int) (ports []string, err error) {
	for port := 20000 + os.Getpid()%10000; len(ports) < count && port < 32768; port++ {
		listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
		if err == nil && listener.Close() == nil {
			ports = append(ports, strconv.Itoa(port))
		}
	}
	if len(ports) < count {
		return nil, fmt.Errorf("there are no %d free ports for Kafka", count)
	}
	return ports, nil
}
