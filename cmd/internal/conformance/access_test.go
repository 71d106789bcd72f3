package conformance

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const (
	scramName                = "SCRAM-SHA-256"
	scramSHA256, scramSHA512 = 1, 2
	iterations               = 4096
)

type (
	acl        = kmsg.CreateACLsRequestCreation
	aclFilter  = kmsg.DeleteACLsRequestFilter
	credential = kmsg.AlterUserSCRAMCredentialsRequestUpsertion
)

func passwordOf(user string) string { return "the password of " + user }

func credentialOf(user string) credential {
	salt := []byte("sixteen bytes...")
	salted, err := pbkdf2.Key(sha256.New, passwordOf(user), salt, iterations, sha256.Size)
	if err != nil {
		panic(err)
	}
	return credential{Name: user, Mechanism: scramSHA256, Iterations: iterations, Salt: salt, SaltedPassword: salted}
}

func upsertRequest(credentials ...credential) *kmsg.AlterUserSCRAMCredentialsRequest {
	return &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: credentials}
}

func usersRequest(names ...string) *kmsg.DescribeUserSCRAMCredentialsRequest {
	request := kmsg.NewPtrDescribeUserSCRAMCredentialsRequest()
	for _, name := range names {
		request.Users = append(request.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: name})
	}
	return request
}

func (c *client) addUser(name string) { c.must(upsertRequest(credentialOf(name))) }

// scram goes through the messages of a login, until step gives nil for a refusal.
func (c *client) scram(user, password string, step func(number int, message []byte) []byte) (loggedIn bool) {
	session, message, err := scram.Auth{User: user, Pass: password}.AsSha256Mechanism().Authenticate(c.t.Context(), "")
	for number := 1; err == nil && !loggedIn; number++ {
		challenge := step(number, message)
		if len(challenge) == 0 {
			return false
		}
		loggedIn, message, err = session.Challenge(challenge)
	}
	require.NoError(c.t, err)
	return true
}

func handshakeRequest(version int16, mechanism string) *kmsg.SASLHandshakeRequest {
	return &kmsg.SASLHandshakeRequest{Version: version, Mechanism: mechanism}
}

func (c *client) logIn(user string) *client {
	c.must(handshakeRequest(1, scramName))
	require.True(c.t, c.scram(user, passwordOf(user), func(_ int, message []byte) []byte {
		return do[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: message}).SASLAuthBytes
	}))
	return c
}

func allow(user string, operation kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) acl {
	return acl{Principal: "User:" + user, Host: "*", Operation: operation, PermissionType: kmsg.ACLPermissionTypeAllow,
		ResourceType: kind, ResourceName: name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral}
}

func grantRequest(acls ...acl) *kmsg.CreateACLsRequest {
	return &kmsg.CreateACLsRequest{Version: 3, Creations: acls}
}

func filterOf(user string) *aclFilter {
	return &aclFilter{Principal: new("User:" + user), Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny}
}

func aclsRequest(f *aclFilter) *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{Version: 3, Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType,
		ResourceType: f.ResourceType, ResourceName: f.ResourceName, ResourcePatternType: f.ResourcePatternType}
}

func revokeRequest(filters ...aclFilter) *kmsg.DeleteACLsRequest {
	return &kmsg.DeleteACLsRequest{Version: 3, Filters: filters}
}

// unguarded sends the requests about access to a broker that has no logins.
func unguarded(c *client) {
	c.connect().ask("a handshake", handshakeRequest(1, scramName))
	c.connect().ask("a login", &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte("n,,n=ann,r=x")})
	c.ask("ACLs", aclsRequest(filterOf("ann")))
	c.ask("ACLs", grantRequest(allow("ann", kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, "t")))
	c.ask("ACLs", revokeRequest(*filterOf("ann")))
	c.ask("users", usersRequest())
	c.ask("users", upsertRequest(credentialOf("ann")))
}

func users(c *client) {
	type altering = kmsg.AlterUserSCRAMCredentialsRequest
	changed := func(user string, change func(*credential)) credential { return *with(new(credentialOf(user)), change) }
	longer := func(u *credential) { u.Mechanism, u.SaltedPassword = scramSHA512, make([]byte, 64) }
	deleting := func(user string, mechanism int8) *altering {
		return &altering{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: user, Mechanism: mechanism}}}
	}
	c.ask("two new users", upsertRequest(credentialOf("ann"), credentialOf("bob")))
	c.ask("a second mechanism", upsertRequest(changed("ann", longer)))
	c.ask("known and unknown users", usersRequest("ann", "bob", "nobody"))
	c.ask("one user twice", usersRequest("ann", "ann"))
	c.ask("one user twice", upsertRequest(credentialOf("twice"), credentialOf("twice")))
	c.ask("both mechanisms at once", upsertRequest(credentialOf("both"), changed("both", longer)))
	c.ask("bad credentials", upsertRequest(credentialOf(""), changed("few", func(u *credential) { u.Iterations = 4095 }),
		changed("many", func(u *credential) { u.Iterations = 16385 }), changed("unknown", func(u *credential) { u.Mechanism = 9 })))
	c.ask("credentials that no login could use", upsertRequest(changed("unsalted", func(u *credential) { u.Salt = nil }),
		changed("short", func(u *credential) { u.SaltedPassword = []byte("x") }), credentialOf("CN=ann")))
	c.ask("deleting an unknown user", deleting("nobody", scramSHA256))
	c.ask("deleting a mechanism that is not set", deleting("bob", scramSHA512))
	c.ask("deleting one of two mechanisms", deleting("ann", scramSHA256))
	c.ask("deleting the only mechanism", deleting("bob", scramSHA256))
	c.ask("what is left", usersRequest("ann", "bob"))
}

func logins(c *client) {
	const user = "logins"
	c.addUser(user)
	attempt := func(name string, version int16, user, password string) *client {
		other := c.connect()
		other.must(handshakeRequest(1, scramName))
		other.scram(user, password, func(number int, message []byte) []byte {
			request := &kmsg.SASLAuthenticateRequest{Version: version, SASLAuthBytes: message}
			return other.ask(fmt.Sprintf("message %d of %s", number, name), request).(*kmsg.SASLAuthenticateResponse).SASLAuthBytes
		})
		return other
	}
	for version := range int16(3) {
		attempt("a login", version, user, passwordOf(user))
	}
	attempt("a wrong password", 2, user, "wrong").ask("after a wrong password", metadataRequest())
	c.connect().ask("before a login", metadataRequest())
	c.connect().ask("an unknown mechanism", handshakeRequest(1, "CRAM-MD5"))
	c.connect().ask("before a handshake", &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte("n,,n=logins,r=x")})
	for _, first := range [][2]string{{"an unknown user", "n,,n=nobody,r=x"}, {"nonsense", "hello"}, {"acting as another", "n,a=admin,n=logins,r=x"},
		{"an extension", "n,,n=logins,r=x,trace=1"}} {
		other := c.connect()
		other.must(handshakeRequest(1, scramName))
		other.ask(first[0], &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte(first[1])})
	}
	other := c.connect()
	other.ask("a handshake", handshakeRequest(1, scramName))
	other.ask("a second handshake", handshakeRequest(1, scramName))

	other = c.connect()
	other.ask("a handshake", handshakeRequest(0, scramName))
	other.scram(user, passwordOf(user), func(_ int, message []byte) []byte {
		other.write(append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...))
		return other.read()
	})
	other.ask("after bare messages", metadataRequest())
	c.connect().logIn(user).ask("a handshake after a login", handshakeRequest(1, scramName))
}

func acls(c *client) {
	const read, write, onTopic = kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic
	for version := range int16(4) {
		user := fmt.Sprint("acls-", version)
		for _, request := range []kmsg.Request{grantRequest(allow(user, read, onTopic, "acls")), aclsRequest(filterOf(user)), revokeRequest(*filterOf(user))} {
			c.connect().logIn(administrator).ask("a right", at(version, request))
		}
	}
	changed := func(user string, change func(*acl)) acl {
		return *with(new(allow(user, read, onTopic, "acls")), change)
	}
	c.ask("several, one of them twice", grantRequest(allow("acls", read, onTopic, "acls"), allow("acls", read, onTopic, "acls"), allow("acls", write, onTopic, "*"),
		allow("acls", read, kmsg.ACLResourceTypeGroup, "acls"), changed("acls", func(a *acl) { a.ResourceName, a.ResourcePatternType = "ac", kmsg.ACLResourcePatternTypePrefixed }),
		changed("acls", func(a *acl) { a.Host, a.PermissionType = "127.0.0.2", kmsg.ACLPermissionTypeDeny })))
	for _, bad := range []struct {
		name   string
		change func(*acl)
	}{
		{"no name", func(a *acl) { a.ResourceName = "" }},
		{"a principal without a type", func(a *acl) { a.Principal = "odd" }},
		{"a principal of another type", func(a *acl) { a.Principal = "Group:odd" }},
		{"a host by name", func(a *acl) { a.Host = "localhost" }},
		{"another cluster", func(a *acl) { a.ResourceType = kmsg.ACLResourceTypeCluster }},
		{"a transactional id", func(a *acl) { a.ResourceType = kmsg.ACLResourceTypeTransactionalId }},
		{"any operation", func(a *acl) { a.Operation = kmsg.ACLOperationAny }},
		{"any resource", func(a *acl) { a.ResourceType = kmsg.ACLResourceTypeAny }},
		{"an unknown operation", func(a *acl) { a.Operation = kmsg.ACLOperationUnknown }},
	} {
		c.connect().logIn(administrator).ask(bad.name, grantRequest(changed("odd", bad.change)))
	}
	for _, f := range []struct {
		name   string
		change func(*aclFilter)
	}{
		{"all of a user", func(*aclFilter) {}},
		{"by name", func(f *aclFilter) { f.ResourceType, f.ResourceName = onTopic, new("acls") }},
		{"all that match a name", func(f *aclFilter) {
			f.ResourceName, f.ResourcePatternType = new("acls"), kmsg.ACLResourcePatternTypeMatch
		}},
		{"by pattern", func(f *aclFilter) { f.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed }},
		{"by operation", func(f *aclFilter) { f.Operation = write }},
		{"by host", func(f *aclFilter) { f.Host = new("127.0.0.2") }},
		{"by an empty name", func(f *aclFilter) { f.ResourceName = new("") }},
		{"by an unknown operation", func(f *aclFilter) { f.Operation = kmsg.ACLOperationUnknown }},
	} {
		c.connect().logIn(administrator).ask(f.name, aclsRequest(with(filterOf("acls"), f.change)))
	}
	c.ask("a filter that selects none", revokeRequest(*filterOf("nobody")))
	c.ask("filters that overlap", revokeRequest(*with(filterOf("acls"), func(f *aclFilter) { f.Operation = write }), *filterOf("acls")))
	c.ask("what is left", aclsRequest(filterOf("acls")))
}

// rights makes each request as a user who has none, and some as one who has a few.
func rights(c *client) {
	const name = "rights"
	id := c.create(name, 1, forever)
	c.addUser(name)
	c.must(commitRequest(name, outsider, offsetAt(name, 0, 0)))
	user, member := c.connect().logIn(name), caller{id: "ann", generation: 1}
	ofTopics := func(topic string) []kmsg.Request {
		return []kmsg.Request{metadataRequest(topic), produceRequest(-1, part(topic, 0, timed(1000).Encode())), fetchRequest(from(topic, 0, 0)),
			lookUpRequest(topic, 0, latest), epochRequest(topic, 0, -1, 0), trimRequest(topic, 0, 0), createRequest(newTopic(topic, 1, 1)),
			growRequest(topic, 2), deleteRequest(topic), settingsRequest(topicResource, topic, "flush.ms"), replaceRequest(topicResource, topic),
			editRequest(topicResource, topic), commitRequest(name, outsider, offsetAt(topic, 0, 0)), committedRequest(name, topic),
			at(1, committedRequest(name, topic)), forgetRequest(name, topic, 0), producerIDRequest(nil)}
	}
	others := []kmsg.Request{findRequest(groupKind, name), joinRequest(name, member, protocol("range")), syncRequest(name, member), heartbeatRequest(name, member),
		leaveRequest(name, member), describeRequest(name), dissolveRequest(name), subscribeRequest(name, "ann", name), groupRequest(name),
		&kmsg.ListGroupsRequest{Version: 5},
		&kmsg.DescribeLogDirsRequest{Version: 4}, &kmsg.DescribeClientQuotasRequest{Version: 1},
		&kmsg.DescribeClusterRequest{Version: 2, EndpointType: 1, IncludeClusterAuthorizedOperations: true},
		aclsRequest(filterOf(name)), grantRequest(allow(name, kmsg.ACLOperationAll, kmsg.ACLResourceTypeTopic, name)), revokeRequest(*filterOf(name)),
		usersRequest(name), upsertRequest(credentialOf(name))}
	each := func(situation string, requests ...kmsg.Request) {
		for _, request := range requests {
			user.ask(situation, request)
		}
	}
	each("no rights", append(ofTopics(name), others...)...)
	each("no rights to the broker", settingsRequest(brokerResource, "1", "node.id"), editRequest(brokerResource, "1"))
	each("no rights, by id", &kmsg.MetadataRequest{Version: 13, Topics: []kmsg.MetadataRequestTopic{{TopicID: id}}},
		at(13, with(fetchRequest(from(name, 0, 0)), func(r *kmsg.FetchRequest) { r.Topics[0].TopicID = id })),
		&kmsg.DeleteTopicsRequest{Version: 6, TimeoutMillis: 30_000, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: id}}})
	each("no rights to any topic", &kmsg.MetadataRequest{Version: 13})

	c.must(grantRequest(allow(name, kmsg.ACLOperationRead, kmsg.ACLResourceTypeGroup, name)))
	each("only the group, and an unknown topic", ofTopics("rights-unknown")...)
	each("only the group", committedRequest(name), subscribeRequest(name, "ann", name), &kmsg.ListGroupsRequest{Version: 5},
		with(describeRequest(name), func(r *kmsg.DescribeGroupsRequest) { r.IncludeAuthorizedOperations = true }))

	c.must(grantRequest(allow(name, kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic, name), allow(name, kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, "rights-new"),
		allow(name, kmsg.ACLOperationCreate, kmsg.ACLResourceTypeTopic, "rights-own")))
	each("writing", ofTopics(name)...)
	each("writing, with its rights", &kmsg.MetadataRequest{Version: 13, IncludeTopicAuthorizedOperations: true})
	each("describing an unknown topic", deleteRequest("rights-new"), with(metadataRequest("rights-new"), func(r *kmsg.MetadataRequest) { r.AllowAutoTopicCreation = true }))
	each("creating without the right to see settings", at(7, createRequest(newTopic("rights-own", 1, 1))))
}
