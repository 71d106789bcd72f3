package core_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

// These stories try every place at which other brokers have lost data. docs/known-failures.md has the reports.

func TestPowerCutRightAfterEachAckAcrossSegmentsLosesNothing(t *testing.T) {
	for count := 1; count <= 24; count++ {
		s := newStory(t)
		s.create(orders.topic, 1)
		values := s.fill(orders, count)
		s.cutPower()
		s.start()
		s.serves(orders, values)
		require.Empty(t, s.node.Losses())
	}
}

func TestPowerCutRightAfterEachCommitOrSettingLosesNeither(t *testing.T) {
	s := newStory(t, func(s *story) { s.config.JournalBytes = 64 * units.KiB })
	s.create(orders.topic, 1)
	s.produce(orders, acksAll, make([]string, 40)...)
	for offset := range int64(40) {
		setting := fmt.Sprint("retention.bytes=", units.GiB+offset)
		s.alter(orders.topic, setting)
		s.machine.CutPower(world.TearWrites)
		s.start()
		require.Equal(t, []string{setting}, s.changedSettings(orders.topic))

		s.commit(orders, offset, -1)
		s.machine.CutPower(world.TearWrites)
		s.start()
		require.Equal(t, offset, s.committed(orders).Offset)
	}
	require.Nil(t, s.disk.ReadFile("raft-0000000001.log"), "a snapshot has replaced the first file")
	require.Nil(t, s.disk.ReadFile("groups-0000000001.log"), "a snapshot has replaced the first file")
}

func TestNoRecordIsDeletedForWantOfAnyOtherFile(t *testing.T) {
	stopped := func(t *testing.T) (*story, []string) {
		s := newStory(t)
		s.create(orders.topic, 1)
		values := s.fill(orders, 16)
		s.commit(orders, 3, -1)
		s.stop()
		return s, values
	}
	whole, _ := stopped(t)
	for _, file := range whole.disk.Files() {
		if strings.HasPrefix(file.Name, "data-") && strings.HasSuffix(file.Name, ".log") {
			continue
		}
		for harm, do := range map[string]func(*world.Disk){
			"removed": func(disk *world.Disk) { disk.RemoveFile(file.Name) },
			"emptied": func(disk *world.Disk) { disk.Truncate(file.Name, 0) },
			"garbled": func(disk *world.Disk) { disk.Overwrite(file.Name, 0, bytes.Repeat([]byte{0xa5}, int(file.Bytes))) },
		} {
			t.Run(file.Name+" "+harm, func(t *testing.T) {
				s, values := stopped(t)
				do(s.disk)
				if s.launch()() == nil {
					s.pass(time.Minute)
					s.client = s.connect()
				} else { // It is refused, and all is there once the file is back.
					s.kill()
					s.disk.WriteFile(file.Name, whole.disk.ReadFile(file.Name))
					s.start()
				}
				s.serves(orders, values)
			})
		}
	}
}

func TestCrashAnywhereInAnUploadAndAnExpiryLeavesNoHole(t *testing.T) {
	const trimmed, span = 3, 3 * tierInterval
	begin := func() (*story, []string) {
		s := newStory(t, withRemoteTier, littleMemory)
		s.create(orders.topic, 1, tiered)
		s.objectEach(orders, trimmed)
		s.trim(orders, trimmed)
		return s, s.fill(orders, 8)
	}
	whole, _ := begin()
	topic := whole.describe(orders.topic).TopicID
	before, expired := whole.world.Events(), whole.keysOf(topic)
	whole.pass(span)
	require.Len(t, expired, trimmed)
	require.Len(t, whole.keysOf(topic), 1, "the span covers the deletions")
	require.NotContains(t, expired, whole.keysOf(topic)[0], "and the upload")
	for events := range whole.world.Events() - before {
		s, values := begin()
		s.world.AfterEvents(events, func() { s.machine.CutPower(world.TearWrites) })
		s.until(func() bool { return !s.process.Alive() })
		s.start()
		s.pass(span)
		s.serves(orders, values)
		s.loseTheArray()
		s.serves(orders, values)
	}
}

func TestRetentionRacesAStalledUpload(t *testing.T) {
	for kept := range 9 {
		s := newStory(t, withRemoteTier)
		s.create(orders.topic, 1, tiered)
		s.bucket.Inject(world.SlowRequest, meta.DataFolder)
		values := s.fill(orders, 16)
		s.until(func() bool { return s.bucket.Fired(world.SlowRequest) > 0 })
		s.trim(orders, int64(16-kept))
		values = append(values[16-kept:], s.fill(orders, 8)...)
		s.pass(time.Minute)
		s.serves(orders, values)
		require.Empty(t, s.node.Losses())
		s.loseTheArray()
		s.serves(orders, values)
	}
}
