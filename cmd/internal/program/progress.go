package program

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

// Tell prints a line that is no part of a command's result.
func Tell(command *cobra.Command, format string, arguments ...any) {
	fmt.Fprintln(command.ErrOrStderr(), terminal.Escape(fmt.Sprintf(format, arguments...)))
}

// WithProgress runs work, which may take any time, and meanwhile tells what progress says.
func WithProgress(command *cobra.Command, work func(context.Context) error, progress func(context.Context) string) error {
	ctx, cancel := context.WithCancel(command.Context())
	var telling sync.WaitGroup
	telling.Go(func() {
		for pause := progressFirst; ; pause = min(2*pause, progressPeriodMax) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			if line := progress(ctx); ctx.Err() == nil {
				Tell(command, "%s", line)
			}
		}
	})
	defer telling.Wait()
	defer cancel()
	return work(ctx)
}
