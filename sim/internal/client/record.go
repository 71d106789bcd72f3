package client

import (
	"encoding/binary"
	"strconv"

	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
)

// phrases have little in common with each other, so a small block compresses well only with a dictionary.
var phrases = []string{
	"INFO dfs.DataNode$PacketResponder: received block of size ",
	"WARN quorum.Follower: connection broken, will retry with election id ",
	"sshd: pam_unix(auth): authentication failure for invalid user from port ",
	"GET /api/v2/customers/orders?include=shipping,billing HTTP/1.1 status=",
	"kernel: TCP: request_sock_TCP: possible SYN flooding, sending cookies ",
	"ERROR scheduler.TaskSetManager: lost executor while running stage ",
	`{"level":"debug","msg":"cache lookup missed","region":"eu-west","elapsed":`,
	"systemd[1]: Started Daily rotation of journal files, invocation ",
}

// newValue leaves room for the label.
func (p *producer) newValue() []byte {
	size := check.ValueBytesMin + p.r.IntN(p.mix.Workload.ValueBytes)
	value := make([]byte, size)
	if p.mix.Workload.Logs {
		for value = value[:check.ValueBytesMin]; len(value) < size; {
			value = strconv.AppendInt(append(value, mix.OneOf(p.r, phrases...)...), p.r.Int64N(100), 10)
		}
		return value
	}
	for at := check.ValueBytesMin; at+8 <= size; at += 64 {
		binary.LittleEndian.PutUint64(value[at:], p.r.Uint64())
	}
	return value
}

// A record's kind is one of kinds, the lower ones more often.
const kinds = 40

// classify gives the records keys and headers to filter on. Most of a batch is of one kind, so that
// its summary rules something out.
func (p *producer) classify(records []kafkawire.Record) {
	usual, traced := p.r.Size(1, kinds), p.r.Chance(0.3)
	for i := range records {
		r, kind := &records[i], usual
		if p.r.Chance(0.05) {
			kind = p.r.Size(1, kinds)
		}
		if r.Key = mix.OneOf(p.r, nil, []byte{}, []byte("eu-1"), []byte("us-1")); traced {
			r.Headers = append(r.Headers, kafkawire.Header{Name: "trace", Value: strconv.AppendUint(nil, p.r.Uint64(), 36)})
		}
		if p.r.Chance(0.95) {
			r.Headers = append(r.Headers, kafkawire.Header{Name: "kind", Value: strconv.AppendInt(nil, int64(kind), 10)})
		}
	}
}

// kindOf is zero for a record that has none.
func kindOf(r kafkawire.Record) (kind int) {
	if last := len(r.Headers) - 1; last >= 0 && r.Headers[last].Name == "kind" {
		kind, _ = strconv.Atoi(string(r.Headers[last].Value))
	}
	return kind
}
