package client

import (
	"encoding/binary"
	"strconv"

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
