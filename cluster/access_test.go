package cluster_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
)

const rootPassword = "the password of root"

// newGuarded has a master, a broker and a history node. Its clients are anonymous, and may do all to topics.
func newGuarded(t *testing.T) (s *story, master, broker, history *node) {
	s = newWorld(t, 1)
	master, broker, history = s.addNode(cluster.MasterRole), s.addNode(cluster.BrokerRole), s.addNode(cluster.HistoryRole)
	for _, n := range s.nodes {
		n.config.Access = core.Access{Authenticate: true, Anonymous: true, Secret: make(core.Secret, 32), TokenLifetime: 2 * time.Hour,
			Administrator: "root", AdministratorPassword: core.Secret(rootPassword)}
	}
	s.startAll(s.nodes)
	history.createACL(kmsg.ACLOperationAll, kmsg.ACLPermissionTypeAllow)
	return s, master, broker, history
}

func (n *node) createACL(operation kmsg.ACLOperation, permission kmsg.ACLPermissionType) {
	acl := core.ACL{Principal: "User:ANONYMOUS", Host: "*", Operation: operation, Resource: kmsg.ACLResourceTypeTopic, Name: "*",
		Pattern: kmsg.ACLResourcePatternTypeLiteral, Permission: permission}
	n.story.do(func(done func(error)) { n.CreateACLs(core.Principal{}, []core.ACL{acl}, done) })
	n.story.pass(moment)
}

func (n *node) rootToken() (token core.Token) {
	n.story.do(func(done func(error)) {
		n.CheckPassword("root", rootPassword, "client", func(who core.Principal, err error) {
			if err == nil {
				token, err = n.IssueToken(who)
			}
			done(err)
		})
	})
	return token
}

func TestAnyNodeVerifiesATokenAloneAndHearsOfItsEnd(t *testing.T) {
	s, master, broker, history := newGuarded(t)
	require.Equal(t, 1, strings.Count(s.log.String(), "made a first administrator"))
	token := master.rootToken()
	master.kill()
	who, err := broker.VerifyToken(token.Text, "client")
	require.NoError(t, err)
	_, err = broker.VerifyToken(history.rootToken().Text, "client")
	require.NoError(t, err)
	require.True(t, broker.May(who, kmsg.ACLOperationAlter, core.ClusterResource()))

	master.start()
	s.do(func(done func(error)) { master.DeleteUser(who, "root", done) })
	s.soon(func() bool { return !broker.May(who, kmsg.ACLOperationAlter, core.ClusterResource()) })
}

func TestANodeThatIsLeftOpenSaysSoAndDoesNotStartAgain(t *testing.T) {
	s := newWorld(t, 1)
	master, broker := s.addNode(cluster.MasterRole), s.addNode(cluster.BrokerRole)
	s.startAll(s.nodes)
	master.kill()
	master.config.Access = core.Access{Authenticate: true, Secret: make(core.Secret, 32), TokenLifetime: time.Hour,
		Administrator: "root", AdministratorPassword: core.Secret(rootPassword)}
	master.start()
	s.pass(time.Second)
	require.Equal(t, 1, strings.Count(s.log.String(), "lets everybody do everything"))
	broker.kill()
	require.ErrorContains(t, broker.refusedStart(), "--ignore-acls")
}

func TestARefusedFetchNeverReachesAHistoryNode(t *testing.T) {
	s, master, old, history := newGuarded(t)
	old.create("orders", 1)
	old.produce(orders, "cold")
	broker := s.addNode(cluster.BrokerRole)
	broker.config.Access = old.config.Access
	broker.start()
	require.NoError(t, master.set(old, "draining"))
	s.soon(func() bool { return master.sees(old).Partitions == 0 })
	s.pass(time.Second)
	require.Empty(t, history.Address(), "it has no port for clients")

	master.createACL(kmsg.ACLOperationRead, kmsg.ACLPermissionTypeDeny)
	own, all := broker.gets(), s.bucket.Stats().Gets
	require.Equal(t, kerr.TopicAuthorizationFailed.Code, broker.fetch(orders, 0).ErrorCode)
	s.pass(time.Second)
	require.Equal(t, all, s.bucket.Stats().Gets)

	s.do(func(done func(error)) {
		broker.DeleteACLs(core.Principal{}, []core.ACLFilter{{Permission: kmsg.ACLPermissionTypeDeny}}, func(_ []core.ACL, err error) { done(err) })
	})
	require.Equal(t, []string{"cold"}, broker.readAll(orders))
	require.Greater(t, s.bucket.Stats().Gets, all)
	require.Equal(t, own, broker.gets())
}

func (c countingService) Greet(conn env.Conn, frame []byte, release func()) {
	c.Service.(env.Greeter).Greet(conn, frame, release)
}
