package client

import (
	"context"
	"time"

	"github.com/sluice/sluice/cmd/internal/program"
)

var tell, withProgress = program.Tell, program.WithProgress

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return errInterrupted
	case <-time.After(pause):
		return nil
	}
}
