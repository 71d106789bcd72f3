package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"github.com/sluice/sluice/core"
)

// session is the life of one data directory.
type session struct {
	config  Config
	subject Subject
	volume  *volume
	books   *books

	broker Broker
	client *client
}

// install makes the topic, and syncs all that the first start wrote: the cuts are meant for a
// broker at work. Later starts get no such help.
func (s *session) install(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := s.start(ctx); err != nil {
		return err
	}
	if err := s.client.createTopic(ctx, s.subject.Settings); err != nil {
		return err
	}
	if _, err := s.client.mark(ctx); err != nil {
		return err
	}
	return s.volume.sync()
}

func (s *session) start(ctx context.Context) error {
	broker, err := s.subject.Start(ctx, filepath.Join(s.volume.path, "data"))
	if err != nil {
		return err
	}
	s.broker = broker
	s.client, err = newClient(broker.Address, s.config, s.books)
	return err
}

func (s *session) stop() {
	if s.broker.Kill != nil {
		s.broker.Kill()
	}
	if s.client != nil {
		s.client.close()
	}
	s.broker, s.client = Broker{}, nil
}

func (s *session) cutAfter(ctx context.Context, load time.Duration) (Cut, error) {
	if err := s.loadAndCut(ctx, load); err != nil {
		return Cut{}, err
	}
	if err := s.volume.remount(); err != nil {
		return Cut{}, err
	}
	before := s.books.close()
	found, err := s.recover(ctx)
	if ctx.Err() != nil {
		return Cut{}, ctx.Err()
	}
	if err != nil {
		return Cut{Acknowledged: before.acknowledged, Lost: before.acknowledged, Failure: err.Error()}, nil
	}
	return s.books.settle(before, found, s.subject.Cap, s.config.RecordBytes), nil
}

// loadAndCut shuts the file system down before it kills the broker. That order is the harsher:
// whatever the broker acknowledges in between counts, and cannot be saved.
func (s *session) loadAndCut(ctx context.Context, load time.Duration) error {
	loading, stopLoad := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		s.client.load(loading)
	}()
	defer s.stop()
	defer func() {
		stopLoad()
		<-stopped
	}()

	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(load):
	}
	if err := s.client.refusal(); err != nil {
		return fmt.Errorf("the broker refused a record while it had power: %w", err)
	}
	if err := s.volume.cut(); err != nil {
		return err
	}
	s.broker.Kill()
	stopLoad()
	s.client.drain(ctx)
	return nil
}

// recover restarts the broker and asks it for everything that it has.
func (s *session) recover(ctx context.Context) (found findings, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := s.start(ctx); err != nil {
		return findings{}, err
	}
	ends, err := s.client.mark(ctx)
	if err != nil {
		return findings{}, err
	}
	if found.records, err = s.client.read(ctx, ends); err != nil {
		return findings{}, err
	}
	if s.broker.Admin != "" {
		if found.ledger, err = readLedger(ctx, s.broker.Admin); err != nil {
			return findings{}, fmt.Errorf("read the loss ledger: %w", err)
		}
	}
	return found, nil
}

func readLedger(ctx context.Context, admin string) (ledger []core.Loss, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+admin+"/v1/losses", nil)
	if err != nil {
		return nil, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the admin port answered %s", response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&ledger)
	return ledger, err
}
