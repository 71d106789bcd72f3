package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/cmd/internal/brokerprocess"
)

// sluice is how to run a broker that starts afresh for each run, and what more to ask of it.
type sluice struct {
	binary string
	flags  []string
	// tier is a URL under which each run gets a prefix of its own. A run then lasts until all is uploaded.
	tier          string
	encrypt       bool
	kill, profile bool
	idle          time.Duration
}

func (s sluice) measure(ctx context.Context, load *workload, directory string) (outcome *result, err error) {
	at := target{directory: directory, keep: true}
	if s.tier != "" {
		s.flags = slices.Concat(s.flags, []string{"--tier", strings.TrimSuffix(s.tier, "/") + "/" + topicPrefix + rand.Text()})
	}
	if s.encrypt {
		file := directory + ".pem"
		if at.credentials.TLS, err = selfSign(file); err != nil {
			return nil, err
		}
		s.flags = slices.Concat(s.flags, []string{"--tls-cert", file})
	}
	broker, err := s.start(ctx, load, directory)
	if err != nil {
		return nil, err
	}
	at.addresses, at.process = []string{broker.Brokers}, broker.ID()
	if s.tier != "" {
		at.settle = func(ctx context.Context) error { return s.flush(ctx, broker) }
	}
	if s.profile {
		at.profiled = broker.Admin
	}
	outcome, err = measure(ctx, load, at)
	if err == nil && s.kill {
		broker.Kill()
		if err := evict(directory); err != nil {
			return nil, err
		}
		killed := time.Now()
		if broker, err = s.start(ctx, load, directory); err != nil {
			return nil, err
		}
		outcome.ReadyAfterKillSeconds = time.Since(killed).Seconds()
	}
	if err == nil && s.idle > 0 {
		outcome.IdleCPUPercent, err = idleShare(ctx, broker.ID(), s.idle)
	}
	if stop := broker.Stop(); stop != nil {
		err = errors.Join(err, fmt.Errorf("the broker did not stop cleanly: %w", stop))
	}
	return outcome, err
}

func (s sluice) start(ctx context.Context, load *workload, directory string) (*brokerprocess.Sluice, error) {
	ctx, cancel := context.WithTimeout(ctx, load.timeout)
	defer cancel()
	return brokerprocess.StartSluice(ctx, s.binary, directory, brokerprocess.AnyPort, s.flags...)
}

func (s sluice) flush(ctx context.Context, broker *brokerprocess.Sluice) error {
	if output, err := exec.CommandContext(ctx, s.binary, "tier", "flush", "--admin", broker.Admin).CombinedOutput(); err != nil {
		return fmt.Errorf("wait for the uploads: %w: %s", err, output)
	}
	return nil
}

// idleShare is in percent of one core. It first gives the broker a quarter as long to come to rest.
func idleShare(ctx context.Context, process int, length time.Duration) (*float64, error) {
	var samples [2]usage
	for i, pause := range []time.Duration{length / 4, length} {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pause):
		}
		var err error
		if samples[i], err = readUsage(process); err != nil {
			return nil, err
		}
	}
	return new(100 * (samples[1].cpu - samples[0].cpu).Seconds() / length.Seconds()), nil
}
