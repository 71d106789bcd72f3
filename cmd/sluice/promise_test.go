package main

import (
	"testing"

	"github.com/sluice/sluice/internal/promise"
)

func TestCommandsAndFlagsAreAsPromised(t *testing.T) {
	promise.Keep(t, "../../docs/promises/sluice.txt", promise.Commands(newRootCommand()))
}
