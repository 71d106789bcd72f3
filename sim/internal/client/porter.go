package client

import (
	"cmp"
	"crypto/pbkdf2"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
)

const guestPassword, guestSalt, guestIterations = "the password of a guest", "salt", 4096

var (
	markRevoked = cover.New("access: a revoked right is refused on an open connection")
	markDeleted = cover.New("access: a deleted user's connection ends")
	markToken   = cover.New("access: a guest logs in with a token")
)

// visit is one guest's stay: it is made, given one right, and has the right or its login taken away.
//
// Each change is tried once and the visit is given up if that has no answer, so none can come late.
// All of it happens at one broker, which has applied whatever it has acknowledged.
type visit struct {
	porter, guest *actor
	user          string
	salted        []byte
	operation     kmsg.ACLOperation
	p             *check.Partition
	generation    int
}

func bePorter(a *actor) {
	salted, err := pbkdf2.Key(sha256.New, guestPassword, []byte(guestSalt), guestIterations, sha256.Size)
	assert.NoError(err, "a key is one block")
	for n := 0; !a.stopping; n++ {
		a.rest(a.r.Duration(a.mix.Storm/20, a.mix.Storm/5))
		partitions := a.partitions()
		if len(partitions) == 0 {
			continue
		}
		v := visit{porter: a, guest: &actor{Crowd: a.Crowd, name: a.name, t: a.t, r: a.r}, user: fmt.Sprint("guest", n), salted: salted,
			operation: mix.OneOf(a.r, kmsg.ACLOperationRead, kmsg.ACLOperationWrite), p: mix.OneOf(a.r, partitions...), generation: a.history.Generation()}
		if a.clustered() {
			a.turnTo(cmp.Or(a.leader(v.p), a.brokers[0]))
			v.guest.facing = a.facing
		}
		v.run()
		v.guest.hangUp()
	}
}

func (v visit) run() {
	a, guest := v.porter, v.guest
	if !v.alterUser(true) {
		return
	}
	// The broker remembers a password that was right, so only a guess before the first login is really stretched.
	if a.r.Chance(0.2) && guest.dial() && guest.logIn(a.byPassword(v.user, "a guess", 0)) == admitted {
		a.history.Violate(check.Guarded, "%s has logged in with a wrong password", v.user)
	}
	mechanism := v.credentials()
	if !guest.dial() || !v.logsIn(mechanism) {
		return
	}
	guest.trespass(v.operation, v.p)
	granted := v.acl(kmsg.ACLPermissionTypeAllow)
	if !v.create(granted) {
		return
	}
	v.expect(admitted, guest.try(v.operation, v.p, nil), "once it has the right")
	guest.trespass(kmsg.ACLOperationRead+kmsg.ACLOperationWrite-v.operation, v.p)
	a.rest(a.r.Duration(time.Millisecond, 2*time.Second))
	if a.r.Chance(0.5) {
		v.revoke(granted)
	} else {
		v.expel(mechanism)
	}
}

func (v visit) revoke(granted kmsg.CreateACLsRequestCreation) {
	a := v.porter
	filter := kmsg.DeleteACLsRequestFilter{ResourceType: granted.ResourceType, ResourcePatternType: kmsg.ACLResourcePatternTypeMatch,
		ResourceName: &v.p.Topic.Name, Principal: &granted.Principal, Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny}
	var revoked bool
	if a.r.Chance(0.5) {
		revoked = v.create(v.acl(kmsg.ACLPermissionTypeDeny))
	} else {
		revoked = once(a, &kmsg.DeleteACLsRequest{Version: a.version(1, 3), Filters: []kmsg.DeleteACLsRequestFilter{filter}},
			func(r *kmsg.DeleteACLsResponse) int16 { return r.Results[0].ErrorCode })
	}
	if !revoked {
		return
	}
	if v.expect(refused, v.guest.try(v.operation, v.p, nil), "after the right was revoked") {
		markRevoked.Hit()
	}
	// The broker may crash meanwhile.
	a.rest(a.r.Duration(time.Millisecond, a.mix.Storm/5))
	if v.guest.hangUp(); v.guest.dial() && v.logsIn(a.byPassword(v.user, guestPassword, 0)) {
		v.expect(refused, v.guest.try(v.operation, v.p, nil), "long after the right was revoked")
	}
}

// expel sometimes makes a namesake, which has the guest's right but must not revive its login.
func (v visit) expel(mechanism sasl.Mechanism) {
	wasOpen, namesake := !v.guest.conn.closed, v.porter.r.Chance(0.5)
	if !v.alterUser(false) || namesake && !v.alterUser(true) {
		return
	}
	if v.expect(unanswered, v.guest.try(v.operation, v.p, nil), "on a connection from before it was deleted") && wasOpen {
		markDeleted.Hit()
	}
	if v.guest.hangUp(); (!namesake || isToken(mechanism)) && v.guest.dial() {
		v.expect(refused, v.guest.logIn(mechanism), "at a login after it was deleted")
	}
}

// expect reports whether the broker has said what it should. It may always fail to answer, and a
// restore may undo any change.
func (v visit) expect(want, got verdict, when string) bool {
	if history := v.porter.history; got != want && got != unanswered && history.Generation() == v.generation {
		history.Violate(check.Entitled, "%s, who was to %s %s, is %s %s", v.user, v.operation, v.p, got, when)
	}
	return got == want
}

func isToken(mechanism sasl.Mechanism) bool { return mechanism.Name() == "OAUTHBEARER" }

// logsIn allows for a token being refused, since the clocks may have stepped.
func (v visit) logsIn(mechanism sasl.Mechanism) bool {
	outcome := v.guest.logIn(mechanism)
	if !isToken(mechanism) {
		return v.expect(admitted, outcome, "at a login")
	}
	if outcome == admitted {
		markToken.Hit()
	}
	return outcome == admitted
}

// credentials are sometimes a token, from any node, which in production comes by HTTP.
func (v visit) credentials() sasl.Mechanism {
	a := v.porter
	mechanism := a.byPassword(v.user, guestPassword, 0.5)
	nodes := a.Nodes()
	if len(nodes) == 0 || a.r.Chance(0.5) {
		return mechanism
	}
	node := mix.OneOf(a.r, nodes...)
	var token core.Token
	checked := false
	node.CheckPassword(v.user, guestPassword, a.name, func(who core.Principal, err error) {
		if checked = true; err == nil {
			token, _ = node.IssueToken(who)
		}
		a.world.After(0, a.rouse)
	})
	if a.until(time.Second, func() bool { return checked }); token.Text != "" {
		return oauth.Auth{Token: token.Text}.AsMechanism()
	}
	return mechanism
}

func (v visit) acl(permission kmsg.ACLPermissionType) kmsg.CreateACLsRequestCreation {
	r, name := v.porter.r, v.p.Topic.Name
	acl := kmsg.CreateACLsRequestCreation{ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: mix.OneOf(r, name, "*"),
		ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral, Principal: "User:" + v.user, Host: "*", Operation: v.operation, PermissionType: permission}
	if r.Chance(0.4) {
		acl.ResourceName, acl.ResourcePatternType = name[:1+r.IntN(len(name))], kmsg.ACLResourcePatternTypePrefixed
	}
	return acl
}

func (v visit) create(acl kmsg.CreateACLsRequestCreation) bool {
	return once(v.porter, &kmsg.CreateACLsRequest{Version: v.porter.version(1, 3), Creations: []kmsg.CreateACLsRequestCreation{acl}},
		func(r *kmsg.CreateACLsResponse) int16 { return r.Results[0].ErrorCode })
}

func (v visit) alterUser(exists bool) bool {
	const scramSHA256 = 1
	request := &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: v.user, Mechanism: scramSHA256}}}
	if exists {
		request = &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
			{Name: v.user, Mechanism: scramSHA256, Iterations: guestIterations, Salt: []byte(guestSalt), SaltedPassword: v.salted}}}
	}
	return v.porter.history.Generation() == v.generation &&
		once(v.porter, request, func(r *kmsg.AlterUserSCRAMCredentialsResponse) int16 { return r.Results[0].ErrorCode })
}

// once makes one try at a change, at the broker that the actor faces.
func once[R kmsg.Response](a *actor, request kmsg.Request, codeOf func(R) int16) bool {
	generation := a.history.Generation()
	if !a.connect() || a.conn.generation != generation {
		return false
	}
	response, ok := receive[R](a, a.send(request))
	return ok && a.expect(check.Entitled, kmsg.NameForKey(request.Key()), codeOf(response), kerr.KafkaStorageError)
}
