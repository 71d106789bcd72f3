package conformance

import (
	"flag"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	live   = flag.Bool("kafka", false, "run the script against Apache Kafka too, which needs Java and Maven")
	update = flag.Bool("update", false, "with -kafka, record its replies again")
)

// chapter is a part of the script. It shares no topic or group with another.
type chapter struct {
	name string
	play func(*client)
}

// An open broker has no logins, and a guarded one has logins and ACLs.
var (
	openChapters = []chapter{
		{"listings", listings}, {"discovery", discovery}, {"produce", produce}, {"batches", badBatches}, {"idempotence", idempotence},
		{"fetch", fetch}, {"sessions", fetchSessions}, {"positions", positions}, {"topics", topics}, {"configs", configs},
		{"members", members}, {"rebalance", rebalance}, {"static", staticMembers}, {"consumers", consumers}, {"offsets", offsets},
		{"unguarded", unguarded},
	}
	guardedChapters = []chapter{{"users", users}, {"logins", logins}, {"acls", acls}, {"rights", rights}}
)

// play runs the first chapter alone, so that it can list all that the broker has, and then the others together.
func play(t *testing.T, b *broker, chapters []chapter) transcript {
	played := make([]transcript, len(chapters))
	var running sync.WaitGroup
	for i, next := range chapters {
		running.Go(func() {
			t.Run(next.name, func(t *testing.T) {
				c := newClient(t, b, next.name)
				if b.guarded {
					c.logIn(administrator)
				}
				next.play(c)
				played[i] = c.transcript
			})
		})
		if i == 0 {
			running.Wait()
		}
	}
	running.Wait()
	require.False(t, t.Failed(), "the script did not run to its end")
	return slices.Concat(played...)
}

func TestTheRecordingIsWhatKafkaAnswers(t *testing.T) {
	if !*live {
		t.Skip("-kafka runs it")
	}
	var open, guarded transcript
	var running sync.WaitGroup
	running.Go(func() { t.Run("open", func(t *testing.T) { open = play(t, startKafka(t, false), openChapters) }) })
	running.Go(func() {
		t.Run("guarded", func(t *testing.T) { guarded = play(t, startKafka(t, true), guardedChapters) })
	})
	running.Wait()
	require.False(t, t.Failed())
	played := slices.Concat(open, guarded)
	if *update {
		record(t, played)
	}
	if found := compare(t, recording(t), played); len(found) > 0 {
		t.Errorf("Kafka no longer answers as recorded:\n%s", found)
	}
}

func TestSluiceDiffersFromKafkaOnlyAsListed(t *testing.T) {
	open := startSluice(t, false)
	played := slices.Concat(play(t, open, openChapters), play(t, startSluice(t, true), guardedChapters))
	found, listed := compare(t, recording(t), played), listedDifferences(t)
	if unlisted := found.without(listed.all()); len(unlisted) > 0 {
		t.Errorf("Fix these differences (Kafka -> Sluice), or list them in %s:\n%s", differencesFile, unlisted)
	}
	if gone := listed.all().without(found); len(gone) > 0 {
		t.Errorf("These differences no longer exist. Take them out of %s:\n%s", differencesFile, gone)
	}
	t.Logf("%d replies compared", len(played))

	for _, api := range do[*kmsg.ApiVersionsResponse](newClient(t, open, ""), &kmsg.ApiVersionsRequest{}).ApiKeys {
		for version := api.MinVersion; version <= api.MaxVersion; version++ {
			assert.True(t, played.has(kindOf(api.ApiKey, version)), "the script never sends %s", kindOf(api.ApiKey, version))
		}
	}
}
