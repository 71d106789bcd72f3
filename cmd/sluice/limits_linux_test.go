package main

import (
	"bytes"
	endian "encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/internal/units"
)

// The kernel ends a process that passes either cap. Time is that of the processor, so a busy machine does not count.
const capBytes, capSeconds = 384 * units.MiB, 10

// bombMiB is far above the cap on memory.
const bombMiB = 900

func TestABrokerRefusesWhatIsPastItsLimitsAndServesOn(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--memory=64MiB")
	require.NoError(t, unix.Prlimit(b.ID(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: capBytes, Max: capBytes}, nil))
	require.NoError(t, unix.Prlimit(b.ID(), unix.RLIMIT_CPU, &unix.Rlimit{Cur: capSeconds, Max: capSeconds}, nil))
	b.run("topic", "create", "logs")

	for key, size := range map[kmsg.Key]uint32{kmsg.Produce: 1 << 30, kmsg.Metadata: 5 * units.MiB} {
		await(t, func() bool { // The log leaves out a refusal that follows another too soon.
			socket := b.dial()
			_, err := socket.Write(append(endian.BigEndian.AppendUint32(nil, size), 0, byte(key), 0, 7, 0, 0, 0, 1, 0, 0))
			require.NoError(t, err)
			reply, err := io.ReadAll(socket)
			require.NoError(t, err)
			require.Empty(t, reply)
			return strings.Contains(b.Output(), fmt.Sprintf("%s of %d bytes is above the limit of", key.Name(), size))
		})
	}

	zeros := make([]byte, units.MiB)
	b.requireTooLarge(0, slices.Concat(recordHead(2*units.MiB), zeros, zeros, []byte{0}), "max.message.bytes")
	b.requireTooLarge(1, bomb(gzipped, recordHead(bombMiB*units.MiB), zeros), "may inflate to at most 64MiB")
	b.requireTooLarge(4, bomb(zstdFrame, recordHead(bombMiB*units.MiB), zeros), "may inflate to at most 64MiB")

	view := func(filter string) []string {
		return []string{"view", "create", "some", "--of", "logs", "--filter", filter}
	}
	for _, past := range []struct {
		command []string
		refusal string
	}{
		{[]string{"topic", "create", "wide", "-p", "2000000000"}, "at most 100000.*INVALID_PARTITIONS"},
		{[]string{"topic", "create", strings.Repeat("n", 250)}, "use 1 to 249 letters.*INVALID_TOPIC_EXCEPTION"},
		{[]string{"topic", "create", "own", "--set", "stores=17"}, "16.*INVALID_CONFIG"},
		{[]string{"topic", "alter", "logs", "--set", "flush.policy=" + strings.Repeat("x", 5000)}, "longer than 4096 bytes.*INVALID_CONFIG"},
		{view(`key == "` + strings.Repeat("k", 20_000) + `"`), "longer than 16KiB.*INVALID_CONFIG"},
		{view(strings.Repeat("(", 200) + "true" + strings.Repeat(" ?: true)", 200)), "more than 256 operations"},
		{view(strings.Repeat("!", 16_000) + "true"), "nesting depth"},
		{view(`key matches "a{900}b{900}"`), "regular expressions are too large"},
	} {
		require.Regexp(t, past.refusal, b.try("", past.command...).failed(t, program.Failed))
	}
	require.Contains(t, b.try("", view(strings.Repeat("k", 100_000))...).failed(t, program.Misused), "no request can carry")

	const records = "/v1/topics/logs/records"
	b.requireStatus(http.StatusRequestEntityTooLarge, "more than 1048576 bytes", "/v1/topics", bytes.Repeat([]byte(" "), units.MiB+1), nil)
	b.requireStatus(http.StatusRequestHeaderFieldsTooLarge, "Too Large", records, nil, http.Header{"Note": {strings.Repeat("x", 32*units.KiB)}})
	inflating := http.Header{"Content-Encoding": {"gzip"}}
	b.requireStatus(http.StatusRequestEntityTooLarge, "line_too_long", records, bomb(gzipped, nil, zeros), inflating)
	lines := bytes.Repeat(append(make([]byte, 64*units.KiB-1), '\n'), 16)
	b.requireStatus(http.StatusRequestEntityTooLarge, "more than 64MiB", "/v1/topics/bulk/records", bomb(gzipped, nil, lines), inflating)

	b.try("served\n", "produce", "logs").succeeded(t)
	require.Equal(t, "served\n", b.run("consume", "logs"))
	require.NoError(t, b.Stop())
}

func TestACommandRefusesAFileThatIsPastItsLimits(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	file := func(name, text string) string {
		path := filepath.Join(folder, name+".toml")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	requireRefused := func(status int, refusal string, arguments ...string) {
		capped := fmt.Sprintf(`ulimit -d %d && ulimit -t %d && exec "$0" "$@"`, capBytes/units.KiB, capSeconds)
		ended := execute(t, "", "sh", append([]string{"-c", capped, binary(t)}, arguments...)...)
		require.Contains(t, ended.failed(t, status), refusal)
	}
	out := filepath.Join(folder, "report")
	for path, refusal := range map[string]string{
		"/dev/zero": "larger than 4MiB",
		file("deep", "a = "+strings.Repeat("[", units.MiB)):   "nested more than 16 deep",
		file("dotted", strings.Repeat("a.", units.MiB)+"a=1"): "nested more than 16 deep",
		file("keys", strings.Repeat("a = 1\n", 100_000)):      "more than 20000 keys",
	} {
		requireRefused(program.Misused, refusal, "config", "--config", path)
		requireRefused(program.Failed, refusal, "faults", "run", path, "--out", out)
	}
	const faults = "[faults]\npower_loss = 1\n"
	var numbers []string
	for number := range 1000 {
		numbers = append(numbers, fmt.Sprint(4096*(number+1)))
	}
	sweep := fmt.Sprintf("[hardware]\nraid = 'raid0'\ndisks = 4\nchunk = [%[1]s]\nstripe_offset = [%[1]s]\n", strings.Join(numbers, ","))
	requireRefused(program.Failed, "more than 500", "faults", "run", file("sweep", faults+sweep), "--out", out)
	requireRefused(program.Failed, "the most is 1 GiB", "faults", "run", file("heavy", faults+"[workload]\nrate = 1_000_000\nrecord_size = '100KiB'\n"), "--out", out)
}

func (b *broker) dial() net.Conn {
	socket, err := net.Dial("tcp", b.Brokers)
	require.NoError(b.t, err)
	b.t.Cleanup(func() { _ = socket.Close() })
	require.NoError(b.t, socket.SetDeadline(time.Now().Add(patience)))
	return socket
}

// recordHead is a record without a key, up to where its value begins.
func recordHead(valueBytes int64) []byte {
	fields := endian.AppendVarint([]byte{0, 0, 0, 1}, valueBytes)
	return append(endian.AppendVarint(nil, int64(len(fields))+valueBytes+1), fields...)
}

// bomb inflates to head, and then bombMiB times the mebibyte. Both codecs read on from one frame into the next.
func bomb(compress func([]byte) []byte, head, mebibyte []byte) []byte {
	return append(compress(head), bytes.Repeat(compress(mebibyte), bombMiB)...)
}

func gzipped(plain []byte) []byte {
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	_, _ = writer.Write(plain)
	_ = writer.Close()
	return packed.Bytes()
}

func zstdFrame(plain []byte) []byte { return zstd.EncodeTo(nil, plain) }

// requireTooLarge sends a batch of one record as no client would.
func (b *broker) requireTooLarge(codec int16, records []byte, refusal string) {
	b.t.Helper()
	const lengthEnd, checksumAt = 12, 17
	batch := (&kmsg.RecordBatch{Magic: 2, Attributes: codec, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1, Records: records}).AppendTo(nil)
	endian.BigEndian.PutUint32(batch[lengthEnd-4:], uint32(len(batch)-lengthEnd))
	endian.BigEndian.PutUint32(batch[checksumAt:], crc32.Checksum(batch[checksumAt+4:], crc32.MakeTable(crc32.Castagnoli)))
	request := &kmsg.ProduceRequest{Version: 8, Acks: 1, TimeoutMillis: int32(patience.Milliseconds()),
		Topics: []kmsg.ProduceRequestTopic{{Topic: "logs", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}}}}
	socket := b.dial()
	_, err := socket.Write(kmsg.NewRequestFormatter().AppendRequest(nil, request, 1))
	require.NoError(b.t, err)

	var head struct{ Size, Correlation int32 }
	require.NoError(b.t, endian.Read(socket, endian.BigEndian, &head))
	body, response := make([]byte, head.Size-4), kmsg.ProduceResponse{Version: request.Version}
	_, err = io.ReadFull(socket, body)
	require.NoError(b.t, err)
	require.NoError(b.t, response.ReadFrom(body))
	answer := response.Topics[0].Partitions[0]
	require.Equal(b.t, kerr.MessageTooLarge, kerr.ErrorForCode(answer.ErrorCode))
	require.Contains(b.t, *answer.ErrorMessage, refusal)
}

func (b *broker) requireStatus(status int, refusal, path string, body []byte, header http.Header) {
	b.t.Helper()
	request, err := http.NewRequestWithContext(patiently(b.t), http.MethodPost, "http://"+b.Admin+path, bytes.NewReader(body))
	require.NoError(b.t, err)
	if request.Close = true; header != nil {
		request.Header = header
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(b.t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	require.NoError(b.t, err)
	require.Equal(b.t, status, response.StatusCode, "%s", text)
	require.Contains(b.t, string(text), refusal)
}
