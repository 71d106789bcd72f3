//go:build clients

package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// The tests with this tag run other people's clients, and fail if one is missing. docs/clients.md
// says what to install.

type role string

const (
	produce role = "produce"
	join    role = "join"
	read    role = "read"
)

// job is what a stock client is to do. testdata/clients/main.go describes each role, and its detail.
type job struct {
	role                   role
	brokers, topic, detail string
}

// stockClient is a Kafka client, as a program that does jobs.
type stockClient struct {
	// name is also its client id.
	name string
	// command gives the command line for a job, with settings as NAME=VALUE in the client's own terms.
	command  func(t testing.TB, j job, settings []string) []string
	settings []string
}

var (
	java           = stockClient{name: "java", command: javaCommand}
	kcat           = stockClient{name: "kcat", command: kcatCommand}
	confluentKafka = stockClient{name: "confluent-kafka", command: pythonCommand("confluent-kafka")}
	kafkaPython    = stockClient{name: "kafka-python", command: pythonCommand("kafka-python")}
	franzGo        = goClient("franz-go")
	sarama         = goClient("sarama")
	kafkaGo        = goClient("kafka-go")

	// These two have the broker balance their groups.
	javaBalanced      = java.with("java-balanced", "group.protocol=consumer")
	confluentBalanced = confluentKafka.with("confluent-balanced", "group.protocol=consumer")

	stockClients = []stockClient{java, kcat, confluentKafka, kafkaPython, franzGo, sarama, kafkaGo}
	stockMembers = append([]stockClient{javaBalanced, confluentBalanced}, stockClients...)
)

func (c stockClient) with(name string, settings ...string) stockClient {
	return stockClient{name, c.command, slices.Concat(c.settings, settings)}
}

// start gives the client a job. An expression in place of a topic begins with ^.
func (c stockClient) start(b *broker, role role, topic string, detail any) *child {
	b.t.Helper()
	line := c.command(b.t, job{role, b.Brokers, topic, fmt.Sprint(detail)}, append([]string{"client.id=" + c.name}, c.settings...))
	return startChild(b.t, fmt.Sprint(c.name, " ", role, " ", detail), line...)
}

func flagged(flag string, values ...string) (arguments []string) {
	for _, value := range values {
		arguments = append(arguments, flag, value)
	}
	return arguments
}

// kafkaTool is the command line of one of Apache Kafka's tools. None runs for long enough to gain
// from Java's second compiler.
func kafkaTool(t testing.TB, options, name, brokers string, arguments ...string) []string {
	return append([]string{"env", "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC " + options,
		absolute(t, "../sluice-bench/kafka.sh"), "tool", name, "--bootstrap-server", brokers}, arguments...)
}

// tool runs one of Apache Kafka's tools, which must succeed.
func (b *broker) tool(name string, arguments ...string) string {
	b.t.Helper()
	line := kafkaTool(b.t, "", name, b.Brokers, arguments...)
	return execute(b.t, "", line[0], line[1:]...).succeeded(b.t)
}

// javaCommand uses Kafka's console tools. A setting that begins with -D is for Java itself.
func javaCommand(t testing.TB, j job, settings []string) []string {
	var options string
	arguments := []string{"--topic", j.topic}
	if strings.HasPrefix(j.topic, "^") {
		arguments[0] = "--include"
	}
	for _, setting := range settings {
		if strings.HasPrefix(setting, "-D") {
			options += " " + setting
		} else {
			arguments = append(arguments, "--command-property", setting)
		}
	}
	switch j.role {
	case produce:
		// The tool's own defaults give up sooner than the client's do.
		return kafkaTool(t, options, "console-producer", j.brokers, append(arguments, "--reader-property", "parse.key=true",
			"--compression-codec", j.detail, "--timeout", "5", "--message-send-max-retries", "600", "--request-timeout-ms", "30000")...)
	case join:
		arguments = append(arguments, "--group", j.detail, "--from-beginning", "--command-property", "auto.commit.interval.ms=200")
	case read:
		arguments = append(arguments, "--partition", j.detail, "--offset", "earliest")
	}
	return kafkaTool(t, options, "console-consumer", j.brokers, append(arguments, flagged("--formatter-property", "print.partition=true", "print.offset=true")...)...)
}

func kcatCommand(_ testing.TB, j job, settings []string) []string {
	// Without -E it exits when its only broker restarts.
	line := append([]string{"kcat", "-b", j.brokers, "-E", "-q"}, flagged("-X", settings...)...)
	if j.role == produce {
		return append(line, "-P", "-t", j.topic, "-K", "\t", "-z", j.detail, "-X", "enable.idempotence=true")
	}
	line = append(line, "-u", "-f", `%p %o %s\n`, "-X", "auto.offset.reset=earliest", "-X", "check.crcs=true")
	if j.role == join {
		return append(line, "-X", "auto.commit.interval.ms=200", "-G", j.detail, j.topic)
	}
	return append(line, "-C", "-t", j.topic, "-p", j.detail)
}

func pythonCommand(library string) func(testing.TB, job, []string) []string {
	return func(t testing.TB, j job, settings []string) []string {
		line := []string{"python3", absolute(t, "testdata/clients/client.py"), library, string(j.role), j.brokers, j.topic, j.detail}
		for _, setting := range settings {
			name, value, _ := strings.Cut(setting, "=")
			if library == "kafka-python" {
				name = strings.ReplaceAll(name, ".", "_")
			}
			line = append(line, name+"="+value)
		}
		return line
	}
}

var buildGoClients = sync.OnceValues(func() (string, error) {
	path := filepath.Join(buildDirectory, "clients")
	if output, err := exec.Command("go", "build", "-C", "testdata/clients", "-ldflags=-w", "-o", path, ".").CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w: %s", err, output)
	}
	return path, nil
})

// goClient takes no settings.
func goClient(library string) stockClient {
	return stockClient{name: library, command: func(t testing.TB, j job, _ []string) []string {
		path, err := buildGoClients()
		require.NoError(t, err)
		return []string{path, library, string(j.role), j.brokers, j.topic, j.detail}
	}}
}
