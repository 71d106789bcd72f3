package auth

import (
	"net/netip"
	"strings"
	"time"

	"github.com/sluice/sluice/core/env"
)

// allowance is how many logins may fail at once, and how soon after that each next one may be tried.
type allowance struct {
	burst int
	pace  time.Duration
}

var (
	userAllowance    = allowance{10, 2 * time.Second}
	addressAllowance = allowance{100, 200 * time.Millisecond}
)

// recentMax bounds each half of a table, so that all of them hold about a megabyte at worst.
const recentMax = 1024

// failures slows the guessing of passwords. It counts by address, and never by user alone, so
// nobody can lock a user out from elsewhere. Even at its own address, one who tries many names
// does not bar the users who have logged in from there.
type failures struct {
	// These hold the time by which all failures so far are forgiven.
	byUser    recent[attempt, env.Instant]
	byAddress recent[string, env.Instant]
	familiar  recent[attempt, bool]
}

type attempt struct{ address, user string }

func attemptOf(host, user string) attempt {
	// Whoever has one IPv6 address has its whole network.
	if address, err := netip.ParseAddr(host); err == nil && address.Is6() && !address.Is4In6() {
		network, _ := address.Prefix(64)
		host = network.String()
	}
	return attempt{host, strings.Clone(clip(user))}
}

func (f *failures) bars(now env.Instant, host, user string) bool {
	a := attemptOf(host, user)
	return userAllowance.isSpent(now, f.byUser.get(a)) || !f.familiar.get(a) && addressAllowance.isSpent(now, f.byAddress.get(a.address))
}

func (a allowance) isSpent(now, forgiven env.Instant) bool {
	return forgiven.Sub(now) > time.Duration(a.burst-1)*a.pace
}

func (f *failures) add(now env.Instant, host, user string) {
	a := attemptOf(host, user)
	f.byUser.put(a, max(now, f.byUser.get(a)).Add(userAllowance.pace))
	f.byAddress.put(a.address, max(now, f.byAddress.get(a.address)).Add(addressAllowance.pace))
}

func (f *failures) succeed(host, user string) { f.familiar.put(attemptOf(host, user), true) }

// recent is a table that keeps at least the last recentMax keys put, and at most twice as many.
type recent[K comparable, V any] struct{ newer, older map[K]V }

func (r *recent[K, V]) get(key K) V {
	if value, found := r.newer[key]; found {
		return value
	}
	return r.older[key]
}

func (r *recent[K, V]) put(key K, value V) {
	if _, found := r.newer[key]; !found && (r.newer == nil || len(r.newer) == recentMax) {
		r.older, r.newer = r.newer, map[K]V{}
	}
	r.newer[key] = value
}
