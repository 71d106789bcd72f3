package client

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/terminal"
)

// Progress is first told soon, and then less and less often.
const progressFirst, progressPeriodMax = time.Second, 10 * time.Second

// tell prints a line that is no part of a command's result.
func tell(command *cobra.Command, format string, arguments ...any) {
	fmt.Fprintln(command.ErrOrStderr(), terminal.Escape(fmt.Sprintf(format, arguments...)))
}

// withProgress runs work, which may take any time, and meanwhile tells what progress says.
func withProgress(command *cobra.Command, work func(context.Context) error, progress func(context.Context) string) error {
	ctx, cancel := context.WithCancel(command.Context())
	var telling sync.WaitGroup
	telling.Go(func() {
		for pause := progressFirst; sleep(ctx, pause) == nil; pause = min(2*pause, progressPeriodMax) {
			if line := progress(ctx); ctx.Err() == nil {
				tell(command, "%s", line)
			}
		}
	})
	defer telling.Wait()
	defer cancel()
	return work(ctx)
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return errInterrupted
	case <-time.After(pause):
		return nil
	}
}
