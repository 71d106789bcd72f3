// Package assert stops the process when Sluice's own logic is wrong. Assertions stay on in
// production. They are never for bad input or a bad disk, which get errors.
package assert

import (
	"fmt"
	"runtime/debug"
)

// That panics unless the claim, stated as what should be true, holds.
func That(holds bool, claim string) {
	if !holds {
		panic("assertion failed: " + claim)
	}
}

// NoError panics on an error that correct code cannot cause.
func NoError(err error, claim string) {
	if err != nil {
		panic(fmt.Sprintf("assertion failed: %s: %v", claim, err))
	}
}

// WithStack describes a recovered panic with the stack that raised it, which would be lost
// when the panic crosses from a coroutine to its caller.
func WithStack(cause any) string {
	return fmt.Sprintf("%v\n\n%s", cause, debug.Stack())
}
