package core_test

import (
	"encoding/base64"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/internal/auth"
)

func TestARevokedRightStopsAFetchThatWaits(t *testing.T) {
	s := withAnn(t)
	ann := s.as("ann")
	parked := ann.send(longPoll(fetchRequest(1, orders)))
	require.True(t, parked.waits())
	s.revoke(core.ACLFilter{Principal: "User:ann"})
	s.produce(orders, 1, "not for ann")
	fetched := parked.fetched()
	s.expect(kerr.TopicAuthorizationFailed, fetched.ErrorCode)
	require.Empty(t, fetched.RecordBatches)
}

func TestADeletedUserIsGoneEvenIfItsNameComesBack(t *testing.T) {
	s := withAnn(t)
	token := s.tokenOf("ann")
	who, err := s.checkPassword("ann", passwordOf("ann"), "10.0.0.1")
	require.NoError(t, err)
	idle, waiting, visiting := s.as("ann"), s.as("ann"), s.loggedIn(byToken(token))
	require.True(t, waiting.send(longPoll(fetchRequest(1, orders))).waits())

	s.deleteUser("ann")
	s.pass(moment)
	require.Equal(t, []bool{true, true, true}, []bool{idle.closed, waiting.closed, visiting.closed})
	require.Error(t, s.refusedLogin(byPassword("ann")))
	s.addUser("ann")
	require.ErrorContains(t, s.refusedLogin(byToken(token)), "deleted")
	require.False(t, s.node.May(who, mayRead, onOrders))
	s.as("ann").isAnn()
}

func TestWhoeverDeletesItselfHearsThatItHas(t *testing.T) {
	s := newGuardedStory(t)
	request := &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: "root", Mechanism: 1}, {Name: "root", Mechanism: 2}}}
	s.expect(nil, ask[*kmsg.AlterUserSCRAMCredentialsResponse](s.client, request).Results[0].ErrorCode)
	s.until(func() bool { return s.closed })
}

func TestAFirstAdministratorIsMadeOnceForEachName(t *testing.T) {
	s := withAnn(t)
	s.grant(denying("*", mayAll, onCluster))
	s.deleteUser("root")
	s.restart()
	require.Error(t, s.refusedLogin(byPassword("root")))

	s.config.Access.Administrator, s.config.Access.AdministratorPassword = "rescue", core.Secret(passwordOf("rescue"))
	s.restart()
	s.expect(nil, ask[*kmsg.DescribeACLsResponse](s.as("rescue"), describeACLsRequest(aclsOf("ann"))).ErrorCode)
}

func TestANodeDropsAuthenticationOnlyWhenToldTo(t *testing.T) {
	s := withAnn(t)
	s.kill()
	s.config.Access = core.Access{Anonymous: true}
	require.ErrorContains(t, s.refusedStart(), "--ignore-acls")

	s.config.Access.IgnoreACLs = true
	s.start()
	require.Equal(t, []string{"first"}, s.readAll(orders))

	authenticating(s)
	require.ErrorContains(t, s.config.Access.Check(), "--ignore-acls")
	s.config.Access.IgnoreACLs, s.config.Access.TokenLifetime = false, time.Hour
	s.restart()
	s.as("ann").isAnn()
}

func TestARestoreNeedsTheSecretOrLosesOnlyTheUsers(t *testing.T) {
	s := withAnn(t, withRemoteTier)
	token := s.tokenOf("ann")
	s.flushTier()
	s.kill()
	s.disks = nil
	s.disk = s.addDisk("new")
	require.NoError(t, s.tryRestore(false))
	s.config.Access.Secret = core.Secret(strings.ToUpper(clusterSecret))
	require.ErrorIs(t, s.refusedStart(), core.ErrOtherSecret)

	s.config.Access.Secret = core.Secret(clusterSecret)
	s.start()
	require.Equal(t, []string{"first"}, s.loggedIn(byToken(token)).readAll(orders))

	s.config.Access.Secret, s.config.Access.ReplaceSecret = core.Secret(strings.ToUpper(clusterSecret)), true
	s.restart()
	require.Error(t, s.refusedLogin(byPassword("ann")))
	require.Error(t, s.refusedLogin(byToken(token)))
	s.as("root")
	s.addUser("ann")
	s.restart()
	require.Equal(t, []string{"first"}, s.as("ann").readAll(orders), "the ACLs are kept, and the same secret replaces nothing")
}

func TestNoSecretIsInTheLogOrTheBucket(t *testing.T) {
	s := withAnn(t, withRemoteTier)
	eve, token := upsertion("eve"), s.tokenOf("ann")
	ask[kmsg.Response](s.client, &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{eve}})
	require.Error(t, s.refusedLogin(byPassword(passwordOf("ann"))), "a password in the place of the name")
	require.Error(t, s.refusedLogin(byToken(token+"x")))
	s.flushTier()

	slog.New(slog.NewTextHandler(&s.log, nil)).Info("settings", "all", s.config.Access, "secret", s.config.Access.Secret)
	slog.New(slog.NewJSONHandler(&s.log, nil)).Info("settings", "all", s.config.Access)
	seen := s.log.String() + fmt.Sprintf("%s %#v", s.config.Access.Secret, s.config.Access)
	for _, key := range s.journalKeys() {
		seen += string(s.journalText(key))
	}
	require.Contains(t, seen, `"name":"eve"`)
	for _, secret := range []string{clusterSecret, passwordOf("root"), passwordOf("ann"), token, string(eve.Salt), string(eve.SaltedPassword)} {
		require.NotContains(t, seen, secret)
		for skip := range 3 {
			require.NotContains(t, seen, base64.StdEncoding.EncodeToString([]byte(secret[skip:]))[:12])
		}
	}
}

func TestChangesAndRefusalsAreLoggedWithTheirPrincipal(t *testing.T) {
	s := withAnn(t)
	ann := s.as("ann")
	for range 50 {
		ann.describe("secrets")
	}
	s.pass(time.Second)
	ann.describe("secrets")
	log := s.log.String()
	require.Contains(t, log, `"allowed a change" principal=User:root host=client operation=CREATE resource=TOPIC:orders`)
	require.Contains(t, log, `"set a user's password" principal=User:root host=console user=ann`)
	require.Contains(t, log, `"created an ACL" principal=User:root host=console permission=ALLOW for=User:ann`)
	require.Equal(t, 11, strings.Count(log, `"refused a right" principal=User:ann operation=DESCRIBE resource=TOPIC:secrets`))
	require.Contains(t, log, "others_not_logged=40")
}

func TestBadUsersAndACLsAreRefusedOneByOne(t *testing.T) {
	s := newGuardedStory(t)
	weak, short, unknown := upsertion("weak"), upsertion("short"), upsertion("unknown")
	weak.Iterations, short.SaltedPassword, unknown.Mechanism = 1, nil, 3
	altered := ask[*kmsg.AlterUserSCRAMCredentialsResponse](s.client, &kmsg.AlterUserSCRAMCredentialsRequest{
		Deletions:  []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: "absent", Mechanism: 1}},
		Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{weak, short, upsertion("CN=ann"), upsertion("ANONYMOUS"), unknown, upsertion("twice"), upsertion("twice"), upsertion("ann")}})
	bad := kerr.UnacceptableCredential
	for i, want := range []*kerr.Error{kerr.ResourceNotFound, bad, bad, bad, bad, kerr.UnsupportedSaslMechanism, kerr.DuplicateResource, nil} {
		s.expect(want, altered.Results[i].ErrorCode)
	}
	users, _ := s.node.Users()
	require.Equal(t, []core.User{{Name: "ann", Mechanisms: []string{"SCRAM-SHA-256"}}, {Name: "root", Mechanisms: []string{"SCRAM-SHA-256", "SCRAM-SHA-512"}}}, users)

	good := creation(allowing("ann", mayRead, onOrders))
	request := &kmsg.CreateACLsRequest{Version: 3, Creations: []kmsg.CreateACLsRequestCreation{good, good, good, good, good, good, good}}
	c := request.Creations
	c[1].Principal, c[2].Host, c[3].ResourceName, c[4].Operation, c[5].ResourcePatternType, c[6].PermissionType = "ann", "example.com", "orders*", 99, kmsg.ACLResourcePatternTypeMatch, 0
	for i, result := range ask[*kmsg.CreateACLsResponse](s.client, request).Results {
		require.Equal(t, i > 0, result.ErrorCode == kerr.InvalidRequest.Code, i)
	}
	empty, vague, matching := aclsOf("root"), aclsOf("root"), aclsOf("ann")
	empty.Principal, vague.Operation, matching.ResourceName, matching.ResourcePatternType = new(""), 0, &orders.topic, kmsg.ACLResourcePatternTypeMatch
	deleted := ask[*kmsg.DeleteACLsResponse](s.client, &kmsg.DeleteACLsRequest{Version: 3, Filters: []kmsg.DeleteACLsRequestFilter{empty, vague, matching}}).Results
	s.expect(kerr.InvalidRequest, deleted[0].ErrorCode)
	s.expect(kerr.InvalidRequest, deleted[1].ErrorCode)
	require.Len(t, deleted[2].MatchingACLs, 1)
	left, _ := s.node.ACLs(core.ACLFilter{})
	require.Len(t, left, 3)
}

// The user has every right to the view and to names of her own, which is more than a reader needs.
func TestTheRightToAViewGivesNoOtherRecordOfItsBase(t *testing.T) {
	s := newGuardedStory(t, withRemoteTier)
	view, id := place{"mine", 0}, s.create(orders.topic, 1)
	s.create(view.topic, -1, "view.of=orders", `view.filter=key == "ann"`)
	batch := s.batch("hidden 0", "hers", "hidden 2")
	batch.Records[1].Key = []byte("ann")
	s.offer(orders, acksAll, batch).acked()
	s.produce(orders, acksAll, "hidden 3")
	s.addUser("ann")
	s.grant(allowing("ann", mayAll, auth.Topic("mine…")), allowing("ann", mayAll, auth.Group("*")))
	ann := s.as("ann")

	for version := int16(4); version <= 17; version++ {
		for offset := range int64(5) {
			// Each names the view in one way and the base in the other.
			for _, ids := range [][2][16]byte{{id, s.describe(view.topic).TopicID}, {s.describe(view.topic).TopicID, id}} {
				request := at(version, fetchRequest(offset, view, orders))
				request.Topics[0].TopicID, request.Topics[1].TopicID = ids[0], ids[1]
				ask[kmsg.Response](ann, request)
			}
		}
	}
	require.Equal(t, []string{"hers"}, ann.readAll(view))
	require.EqualValues(t, 1, ann.lookUp(view, 0).Offset)
	for _, attempt := range []kmsg.Request{
		alterRequest(view.topic, "view.filter=true"),
		createRequest("mine-all", -1, "view.of=orders", "view.filter=true"),
		createRequest("mine-all", -1, "view.of= orders ", "view.filter=true"),
		createRequest("mine-wider", -1, "view.of=mine", "view.filter=true"),
		createRequest("mine-copy", 1, "archive.source=broker:9092", "archive.topic=orders"),
		&kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: view.topic}}},
		trimRequest(view, 2), growRequest(view.topic, 2), produceRequest(view, 1, s.batch("hidden forgery").Encode()),
	} {
		ask[kmsg.Response](ann, attempt)
	}
	require.Equal(t, []string{"hers"}, ann.readAll(view))
	s.flushTier()
	s.evict()
	require.Equal(t, []string{"hers"}, ann.readAll(view), "from the tier")

	require.Len(t, ask[*kmsg.MetadataResponse](ann, &kmsg.MetadataRequest{Version: 12}).Topics, 1, "she has made nothing")
	for _, frame := range ann.frames {
		require.NotContains(t, string(frame), "hidden")
	}
	require.Equal(t, []string{"hidden 0", "hers", "hidden 2", "hidden 3"}, s.readAll(orders))
	require.Len(t, s.describe(orders.topic).Partitions, 1)
}
