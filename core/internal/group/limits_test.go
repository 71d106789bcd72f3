package group

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/meta"
)

func TestABadJoinIsRefusedAndLeavesNothing(t *testing.T) {
	long := strings.Repeat("x", nameBytesMax+1)
	for name, bad := range map[string]struct {
		spoil func(*Join)
		want  *kerr.Error
	}{
		"no group":       {func(j *Join) { j.Group = "" }, kerr.InvalidGroupID},
		"long group":     {func(j *Join) { j.Group = long }, kerr.InvalidGroupID},
		"short session":  {func(j *Join) { j.SessionTimeout = 999 * time.Millisecond }, kerr.InvalidSessionTimeout},
		"long session":   {func(j *Join) { j.SessionTimeout = 31 * time.Minute }, kerr.InvalidSessionTimeout},
		"made-up id":     {func(j *Join) { j.Member.ID = "made-up" }, kerr.UnknownMemberID},
		"no type":        {func(j *Join) { j.ProtocolType = "" }, kerr.InconsistentGroupProtocol},
		"no protocols":   {func(j *Join) { j.Protocols = nil }, kerr.InconsistentGroupProtocol},
		"many protocols": {func(j *Join) { j.Protocols = slices.Repeat(j.Protocols, protocolsMax+1) }, kerr.InvalidRequest},
		"long protocol":  {func(j *Join) { j.Protocols = offering(long) }, kerr.InvalidRequest},
		"long instance":  {func(j *Join) { j.Member.Instance = long }, kerr.InvalidRequest},
		"huge metadata":  {func(j *Join) { j.Protocols[0].Metadata = make([]byte, rosterBytesMax) }, kerr.GroupMaxSizeReached},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			ann := r.client("ann")
			bad.spoil(&ann.request)
			requireCode(t, bad.want, ann.join().wait().Err)
			require.Zero(t, r.memory.state)
		})
	}
}

func TestALongClientIDMakesAMemberIDThatClientsCanRead(t *testing.T) {
	r := newRig(t)
	id := r.client(strings.Repeat("é", nameBytesMax/2)).join().wait().MemberID
	require.Less(t, len(id), 300)
	require.True(t, utf8.ValidString(id))
}

func TestAGroupHasALargestSize(t *testing.T) {
	r := newRig(t)
	first := r.client("worker").join()
	for range membersMax - 1 {
		r.client("worker").join()
	}
	requireCode(t, kerr.GroupMaxSizeReached, r.client("worker").join().wait().Err)
	require.Len(t, first.wait().Members, membersMax)
}

func TestUnusedIDsDisplaceEachOtherAndKeepNobodyOut(t *testing.T) {
	r := newRig(t)
	var clients []*client
	for range inviteesMax + 1 {
		c := r.client("worker")
		c.request.TakesID = true
		requireCode(t, kerr.MemberIDRequired, c.join().wait().Err)
		clients = append(clients, c)
	}
	requireCode(t, kerr.UnknownMemberID, clients[0].join().wait().Err)
	require.Nil(t, clients[inviteesMax].join().wait().Err)
}

func TestAnAssignmentThatIsTooLargeFailsItsGeneration(t *testing.T) {
	r := newRig(t)
	ann := r.client("ann")
	ann.join().wait()
	requireCode(t, kerr.UnknownServerError, ann.syncWith(map[string][]byte{ann.id(): make([]byte, rosterBytesMax)}).wait().Err)
	r.requireState(PreparingRebalance, 1)
}

func TestAFullCoordinatorServesTheGroupsThatItHas(t *testing.T) {
	r := newRigWithMemory(t, 64<<10)
	ann, bob := r.pair()
	r.store(ann.caller(), r.at("orders", 0, 1))
	groups := 0
	for ; r.commit(outsider(fmt.Sprint(groups)), r.at("orders", 0, 1)).wait() == nil; groups++ {
		require.Less(t, groups, 64)
	}
	cat := r.client("cat")
	cat.request.Protocols[0].Metadata = make([]byte, 1000)
	large := Offset{Key: r.key("orders", 0), Metadata: strings.Repeat("x", MetadataBytesMax)}
	requireCode(t, kerr.CoordinatorNotAvailable, cat.join().wait().Err)
	requireCode(t, kerr.InvalidCommitOffsetSize, r.commit(ann.caller(), large).wait())
	require.LessOrEqual(t, r.memory.state, r.limits.MemoryBytes)

	r.limits.MemoryBytes /= 2
	r.restart()
	require.Nil(t, r.commit(ann.caller(), r.at("orders", 0, 2)).wait())
	r.form(ann, bob)
	for group := range groups {
		require.Nil(t, r.delete(fmt.Sprint(group)).wait())
	}
	require.Nil(t, r.commit(ann.caller(), large).wait())
}

func TestCommitsInFlightCannotOverbookMemory(t *testing.T) {
	r := newRigWithMemory(t, 64<<10)
	for index := meta.Index(0); index < 1000; {
		for range 8 {
			var offsets []Offset
			for range 25 {
				offsets, index = append(offsets, r.at("orders", index, 1)), index+1
			}
			r.commit(outsider(billing), offsets...)
		}
		r.disk.release()
		require.LessOrEqual(t, r.memory.state, r.limits.MemoryBytes-r.memory.queuedMax())
	}
}

func TestAStalledJournalPushesBackAndThenRecovers(t *testing.T) {
	r := newRigWithMemory(t, 64<<10)
	r.disk.held = true
	var accepted meta.Offset
	for ; !r.commit(outsider(billing), r.at("orders", 0, accepted+1)).arrived; accepted++ {
		require.Less(t, accepted, meta.Offset(100))
	}
	requireCode(t, kerr.CoordinatorNotAvailable, r.commit(outsider(billing), r.at("orders", 1, 1)).wait())
	requireCode(t, kerr.CoordinatorNotAvailable, r.fetch(billing).wait().err)

	r.disk.release()
	r.requireOffsets(billing, r.at("orders", 0, accepted))
	require.Zero(t, r.memory.queued)
}

func TestAMemberCannotGrowPastTheLimitByJoiningAgain(t *testing.T) {
	r := newRig(t)
	ann, bob := staticPair(r)
	for _, c := range []*client{ann, r.static("bob")} {
		c.request.Protocols[0].Metadata = make([]byte, rosterBytesMax)
		requireCode(t, kerr.GroupMaxSizeReached, c.join().wait().Err)
	}
	require.Nil(t, bob.heartbeat())
}
