package core_test

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/auth"
)

const clusterSecret = "thirty-two bytes that are secret"

// root is the first administrator of a guarded story.
var root = core.Principal{Name: "User:root", Host: "console"}

func passwordOf(user string) string { return "password of " + user }

// authenticating prepares a story whose node needs logins, and whose clients come over TLS.
func authenticating(s *story) {
	access := &s.config.Access
	access.Authenticate, access.Secret = true, core.Secret(clusterSecret)
	access.Administrator, access.AdministratorPassword = "root", core.Secret(passwordOf("root"))
	s.world.Network().SetSecurity("client", env.Security{Encrypted: true})
}

// newGuardedStory has its own client logged in as root.
func newGuardedStory(t testing.TB, prepare ...func(*story)) *story {
	s := newStory(t, append([]func(*story){authenticating}, prepare...)...)
	s.client = s.as("root")
	return s
}

func (s *story) addUser(name string) {
	s.t.Helper()
	require.NoError(s.t, s.begin(func(done func(error)) { s.node.SetPassword(root, name, passwordOf(name), done) })())
}

func (s *story) deleteUser(name string) {
	s.t.Helper()
	require.NoError(s.t, s.begin(func(done func(error)) { s.node.DeleteUser(root, name, done) })())
}

// allowing is an ACL for every host. A name that ends in "…" is a prefix.
func allowing(user string, operation kmsg.ACLOperation, what core.Resource) core.ACL {
	acl := core.ACL{Principal: "User:" + user, Host: "*", Operation: operation, Resource: what.Type, Name: what.Name,
		Pattern: kmsg.ACLResourcePatternTypeLiteral, Permission: kmsg.ACLPermissionTypeAllow}
	if prefix, found := strings.CutSuffix(what.Name, "…"); found {
		acl.Name, acl.Pattern = prefix, kmsg.ACLResourcePatternTypePrefixed
	}
	return acl
}

func denying(user string, operation kmsg.ACLOperation, what core.Resource) core.ACL {
	acl := allowing(user, operation, what)
	acl.Permission = kmsg.ACLPermissionTypeDeny
	return acl
}

func (s *story) grant(acls ...core.ACL) {
	s.t.Helper()
	require.NoError(s.t, s.begin(func(done func(error)) { s.node.CreateACLs(root, acls, done) })())
}

func (s *story) revoke(filter core.ACLFilter) {
	s.t.Helper()
	require.NoError(s.t, s.begin(func(done func(error)) {
		s.node.DeleteACLs(root, []core.ACLFilter{filter}, func(_ []core.ACL, err error) { done(err) })
	})())
}

func (s *story) checkPassword(user, password, host string) (who core.Principal, err error) {
	s.t.Helper()
	err = s.begin(func(done func(error)) {
		s.node.CheckPassword(user, password, host, func(found core.Principal, err error) { who = found; done(err) })
	})()
	return who, err
}

func (s *story) tokenOf(user string) string {
	s.t.Helper()
	who, err := s.checkPassword(user, passwordOf(user), "console")
	require.NoError(s.t, err)
	token, err := s.node.IssueToken(who)
	require.NoError(s.t, err)
	return token.Text
}

func byPassword(user string) sasl.Mechanism {
	return plain.Auth{User: user, Pass: passwordOf(user)}.AsMechanism()
}

func byToken(token string) sasl.Mechanism { return oauth.Auth{Token: token}.AsMechanism() }

func (s *story) as(user string) *client { return s.loggedIn(byPassword(user)) }

func (s *story) loggedIn(mechanism sasl.Mechanism) *client {
	s.t.Helper()
	c := s.connect()
	_, err := c.logIn(mechanism)
	require.NoError(s.t, err)
	return c
}

func (s *story) refusedLogin(mechanism sasl.Mechanism) error {
	s.t.Helper()
	c := s.connect()
	_, err := c.logIn(mechanism)
	require.ErrorIs(s.t, err, kerr.SaslAuthenticationFailed)
	s.until(func() bool { return c.closed })
	return err
}

// logIn runs franz-go's side of an exchange, and gives how many milliseconds the login lasts.
func (c *client) logIn(mechanism sasl.Mechanism) (lifetime int64, err error) {
	t := c.story.t
	t.Helper()
	if err := kerr.ErrorForCode(ask[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism.Name()}).ErrorCode); err != nil {
		return 0, err
	}
	session, message, err := mechanism.Authenticate(t.Context(), "broker")
	for done := false; !done && err == nil; {
		answer := ask[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: message})
		if answer.ErrorCode != 0 {
			return 0, errors.Join(kerr.ErrorForCode(answer.ErrorCode), errors.New(*answer.ErrorMessage))
		}
		lifetime = answer.SessionLifetimeMillis
		done, message, err = session.Challenge(answer.SASLAuthBytes)
	}
	return lifetime, err
}

// upsertion gives a user its usual password, as Kafka's tools do.
func upsertion(user string) kmsg.AlterUserSCRAMCredentialsRequestUpsertion {
	salt := []byte("salt of " + user)
	salted, _ := pbkdf2.Key(sha256.New, passwordOf(user), salt, 4096, sha256.Size)
	return kmsg.AlterUserSCRAMCredentialsRequestUpsertion{Name: user, Mechanism: 1, Iterations: 4096, Salt: salt, SaltedPassword: salted}
}

func creation(acl core.ACL) kmsg.CreateACLsRequestCreation {
	return kmsg.CreateACLsRequestCreation{ResourceType: acl.Resource, ResourceName: acl.Name, ResourcePatternType: acl.Pattern,
		Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, PermissionType: acl.Permission}
}

// aclsOf selects all of a user's ACLs.
func aclsOf(user string) kmsg.DeleteACLsRequestFilter {
	return kmsg.DeleteACLsRequestFilter{ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Principal: new("User:" + user), Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny}
}

func describeACLsRequest(f kmsg.DeleteACLsRequestFilter) *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{Version: 3, ResourceType: f.ResourceType, ResourceName: f.ResourceName, ResourcePatternType: f.ResourcePatternType,
		Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType}
}

// These uses begin by restarting the node with authentication on.
func init() {
	for key, use := range map[kmsg.Key]func(*story, int16){
		kmsg.SASLHandshake: func(s *story, v int16) {
			s.expect(nil, exactly[*kmsg.SASLHandshakeResponse](s.connect(), &kmsg.SASLHandshakeRequest{Version: v, Mechanism: "PLAIN"}).ErrorCode)
		},
		kmsg.SASLAuthenticate: func(s *story, v int16) {
			c := s.connect()
			c.send(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
			exactly[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{Version: v, SASLAuthBytes: []byte("\x00root\x00" + passwordOf("root"))})
			s.expect(nil, c.describe(orders.topic).ErrorCode)
		},
		kmsg.DescribeACLs: func(s *story, v int16) {
			require.Len(s.t, exactly[*kmsg.DescribeACLsResponse](s.client, at(v, describeACLsRequest(aclsOf("root")))).Resources, 3)
		},
		kmsg.CreateACLs: func(s *story, v int16) {
			denial := creation(denying("root", kmsg.ACLOperationAll, auth.Topic(orders.topic)))
			exactly[*kmsg.CreateACLsResponse](s.client, &kmsg.CreateACLsRequest{Version: v, Creations: []kmsg.CreateACLsRequestCreation{denial}})
			s.expect(kerr.TopicAuthorizationFailed, s.describe(orders.topic).ErrorCode)
		},
		kmsg.DeleteACLs: func(s *story, v int16) {
			deleted := exactly[*kmsg.DeleteACLsResponse](s.client, &kmsg.DeleteACLsRequest{Version: v, Filters: []kmsg.DeleteACLsRequestFilter{aclsOf("root")}})
			require.Len(s.t, deleted.Results[0].MatchingACLs, 3)
			s.expect(kerr.TopicAuthorizationFailed, s.describe(orders.topic).ErrorCode)
		},
		kmsg.DescribeUserSCRAMCredentials: func(s *story, _ int16) {
			described := exactly[*kmsg.DescribeUserSCRAMCredentialsResponse](s.client, &kmsg.DescribeUserSCRAMCredentialsRequest{})
			require.Len(s.t, described.Results[0].CredentialInfos, 2)
		},
		kmsg.AlterUserSCRAMCredentials: func(s *story, _ int16) {
			exactly[*kmsg.AlterUserSCRAMCredentialsResponse](s.client, &kmsg.AlterUserSCRAMCredentialsRequest{
				Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{upsertion("ann")}})
			s.as("ann")
		},
	} {
		uses[key] = func(s *story, version int16) {
			authenticating(s)
			s.restart()
			s.client = s.as("root")
			use(s, version)
		}
	}
}
