package auth

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
)

const (
	// refusalsPerSecond is how many are logged. The next line counts the rest.
	refusalsPerSecond = 10
	// quotedBytesMax bounds a caller's text in the log.
	quotedBytesMax = 256
)

type refusals struct {
	until              env.Instant
	logged, suppressed int
}

// Record logs a decision, if it is a refusal or lets something be changed.
func (g *Guard) Record(who Principal, operation kmsg.ACLOperation, what Resource, allowed bool) {
	const changes = 1<<kmsg.ACLOperationCreate | 1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationAlter | 1<<kmsg.ACLOperationAlterConfigs
	if !g.IsOn() || allowed && operations(changes)&(1<<operation) == 0 {
		return
	}
	what.Name = clip(what.Name)
	if allowed {
		g.logChange("allowed a change", who, "operation", operation.String(), "resource", what.String())
	} else {
		g.logRefusal("refused a right", who.Host, "principal", who.Name, "operation", operation.String(), "resource", what.String())
	}
}

func (g *Guard) logChange(message string, by Principal, details ...any) {
	g.env.Log.Info(message, append([]any{"principal", by.Name, "host", by.Host}, details...)...)
}

// refuseLogin logs a name only if it is a user's, since any other may be a password in the wrong field.
func (g *Guard) refuseLogin(name, host string, cause error) error {
	principal := "unknown"
	if g.access().User(name) != nil {
		principal = userPrefix + name
	}
	g.logRefusal("refused a login", host, "principal", principal, "cause", cause)
	return cause
}

func (g *Guard) logRefusal(message, host string, details ...any) {
	r := &g.refusals
	if now := g.env.Clock.Now(); now >= r.until {
		r.until, r.logged = now.Add(time.Second), 0
	}
	if r.logged == refusalsPerSecond {
		r.suppressed++
		return
	}
	g.env.Log.Warn(message, append(details, "host", host, "others_not_logged", r.suppressed)...)
	r.logged, r.suppressed = r.logged+1, 0
}

func clip(text string) string { return text[:min(len(text), quotedBytesMax)] }
