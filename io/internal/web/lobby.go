package web

import (
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"sync"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/io/internal/secure"
)

// placesFor keeps the strangers to a sixty-fourth of the memory budget.
func placesFor(memoryBytes int64) (strangers, trusted int) {
	strangers = int(min(max(memoryBytes/64/env.StrangerBytes, 32), 1024))
	return strangers, 8 * strangers
}

// lobby bounds the connections. One is a stranger until the guard has passed a request of its
// that needs a login. A stranger too many closes the oldest, so that holding places keeps nobody out.
type lobby struct {
	strangersMax, trustedMax int

	mu        sync.Mutex
	strangers list.List // of *visit, oldest first
	trusted   int
}

// visit is one connection. The lobby's lock guards its place.
type visit struct {
	secure.Handshake
	lobby   *lobby
	place   *list.Element
	trusted bool
}

func (l *lobby) receive(socket net.Conn) *visit {
	v := &visit{Handshake: secure.Handshake{Conn: socket}, lobby: l}
	l.mu.Lock()
	defer l.mu.Unlock()
	if v.place = l.strangers.PushBack(v); l.strangers.Len() > l.strangersMax {
		oldest := l.strangers.Front().Value.(*visit)
		oldest.vacate()
		_ = oldest.Conn.Close()
	}
	return v
}

// trust reports whether there is room among the trusted.
func (v *visit) trust() bool {
	l := v.lobby
	l.mu.Lock()
	defer l.mu.Unlock()
	if v.place != nil && l.trusted < l.trustedMax {
		v.vacate()
		v.trusted = true
		l.trusted++
	}
	return v.trusted
}

func (v *visit) vacate() {
	if v.place != nil {
		v.lobby.strangers.Remove(v.place)
	}
	if v.trusted {
		v.lobby.trusted--
	}
	v.place, v.trusted = nil, false
}

func (v *visit) Close() error {
	v.lobby.mu.Lock()
	v.vacate()
	v.lobby.mu.Unlock()
	return v.Conn.Close()
}

// CloseWrite lets net/http get a refusal to a client that is still sending.
func (v *visit) CloseWrite() error { return v.Conn.(*net.TCPConn).CloseWrite() }

type visitKey struct{}

func withVisit(ctx context.Context, conn net.Conn) context.Context {
	if session, encrypted := conn.(*tls.Conn); encrypted {
		conn = session.NetConn()
	}
	return context.WithValue(ctx, visitKey{}, conn)
}

func visitOf(ctx context.Context) *visit { return ctx.Value(visitKey{}).(*visit) }
