package core_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/sim/world"
)

// With two directories, the second partition of the first topic lies on the second.
var ordersOnB = place{orders.topic, 1}

func twoDisks(t *testing.T) (s *story, b *world.Disk) {
	s = newStory(t, func(s *story) { b = s.addDisk("b") })
	s.create(orders.topic, 2)
	s.produce(orders, acksAll, "on a")
	s.produce(ordersOnB, acksAll, "on b")
	return s, b
}

func copyFiles(to, from *world.Disk) {
	for _, file := range from.Files() {
		to.WriteFile(file.Name, from.ReadFile(file.Name))
	}
}

func filesNamed(disk *world.Disk, prefix string) []env.FileInfo {
	return slices.DeleteFunc(disk.Files(), func(file env.FileInfo) bool { return !strings.HasPrefix(file.Name, prefix) })
}

func TestDirectoriesMayBeGivenInAnyOrder(t *testing.T) {
	s, b := twoDisks(t)
	s.locate(b, "on b")
	s.commit(orders, 1, 0)
	slices.Reverse(s.disks)
	s.restart()
	require.Equal(t, []string{"on a"}, s.readAll(orders))
	require.Equal(t, []string{"on b"}, s.readAll(ordersOnB))
	require.EqualValues(t, 1, s.committed(orders).Offset)
}

func TestMissingDirectoryTakesOnlyItsPartitionsOffline(t *testing.T) {
	for name, standIns := range map[string]int{"left out": 0, "not mounted": 1} {
		s, b := twoDisks(t)
		s.disks = s.disks[:1]
		for range standIns {
			s.addDisk("mount point")
		}
		s.restart()
		require.Contains(t, s.log.String(), "partitions are offline", name)
		s.expect(kerr.LeaderNotAvailable, s.describe(orders.topic).Partitions[1].ErrorCode)
		s.offer(ordersOnB, 1, s.batch("refused")).refused(kerr.NotLeaderForPartition)
		s.expect(kerr.NotLeaderForPartition, s.fetch(ordersOnB, 0).ErrorCode)
		s.produce(orders, 1, "goes on")
		s.create("new", 2)
		s.produce(place{"new", 0}, 1, "placed")
		s.produce(place{"new", 1}, 1, "elsewhere")

		s.disks = append(s.disks, b)
		s.restart()
		require.Equal(t, []string{"on b"}, s.readAll(ordersOnB), name)
		require.Empty(t, s.node.Losses(), name)
	}
}

func TestMistakenDirectoryIsRefusedAndLeftAlone(t *testing.T) {
	other := newStory(t, func(s *story) {
		s.machine, s.config.Listen, s.disks = s.world.AddMachine("other"), "other:9092", nil
		s.addDisk("a")
		s.addDisk("b")
	})
	other.stop()
	for reason, arrange := range map[string]func(s *story, b *world.Disk){
		"no directory given has the metadata": func(s *story, _ *world.Disk) { s.disks = s.disks[1:] },
		"is a copy of store data in":          func(s *story, b *world.Disk) { copyFiles(s.addDisk("c"), b) },
		"is a copy, or":                       func(s *story, _ *world.Disk) { copyFiles(s.addDisk("c"), s.disk) },
		"part of cluster":                     func(s *story, _ *world.Disk) { copyFiles(s.addDisk("c"), other.disks[1]) },
		"node 1":                              func(s *story, _ *world.Disk) { s.config.Node = 2 },
	} {
		s, b := twoDisks(t)
		s.stop()
		arrange(s, b)
		last := s.disks[len(s.disks)-1]
		files := last.Files()
		require.ErrorContains(t, s.refusedStart(), reason)
		require.Equal(t, files, last.Files(), reason)

		s.disks, s.config.Node = []*world.Disk{s.disk, b}, 1
		s.start()
		require.Equal(t, []string{"on b"}, s.readAll(ordersOnB), reason)
	}
}

func TestAddingADirectoryAgainLeavesItInUse(t *testing.T) {
	s, b := twoDisks(t)
	require.ErrorContains(t, s.begin(func(done func(error)) { s.node.AddDirectory(s.process.Disk(b), done) })(), "is a copy of")
	s.produce(ordersOnB, acksAll, "still on b")
	require.Equal(t, []string{"on b", "still on b"}, s.readAll(ordersOnB))
	require.Len(t, s.node.Status().Directories, 2)
}

func TestOldMetadataBesideNewerDataIsRefused(t *testing.T) {
	s, _ := twoDisks(t)
	s.stop()
	backup := s.machine.AddDisk("backup", world.DiskConfig{})
	copyFiles(backup, s.disk)
	s.start()
	s.create("later", 2)
	s.produce(place{"later", 1}, acksAll, "unknown to the backup")
	s.stop()
	s.disks[0] = backup
	require.ErrorContains(t, s.refusedStart(), "never heard of")
}

func TestOwnStoresSpreadOverDirectoriesAndGoWithTheirTopic(t *testing.T) {
	s, b := twoDisks(t)
	s.create("own", 4, "stores=2")
	for _, to := range partitionsOf("own", 4) {
		s.produce(to, acksAll, "apart")
	}
	s.cutPower()
	s.start()
	for _, from := range partitionsOf("own", 4) {
		require.Equal(t, []string{"apart"}, s.readAll(from))
	}
	for _, directory := range s.node.Status().Directories {
		require.Equal(t, "own", directory.Stores[1].Topic)
		require.Equal(t, 2, directory.Stores[1].Partitions)
	}
	require.NotEmpty(t, filesNamed(b, "topic"))
	s.deleteTopic("own")
	s.pass(time.Second)
	require.Empty(t, slices.Concat(filesNamed(s.disk, "topic"), filesNamed(b, "topic")))
}

func TestOwnStoreDoesNotWaitForTheSharedOne(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1, "stores=1")
	s.disk.HoldWrites(dataFiles)
	s.disk.HoldSyncs(dataFiles)
	require.Len(t, s.fill(orders, 10), 10)
}

func TestOwnStoresPolicyAndCapChangeLive(t *testing.T) {
	s := newStory(t)
	s.reserved("stores=1", "flush.policy=every:records=1000", "max.exposed=records=50,age=1h", "buffer.bytes=32KiB")
	exposed := func() int64 { s.pass(moment); return s.node.Status().Directories[0].Stores[1].Exposed.Records }
	s.produce(orders, 1, make([]string, 20)...)
	require.EqualValues(t, 20, exposed())
	s.alter(orders.topic, "flush.policy=every:records=10")
	require.Zero(t, exposed())

	s.alter(orders.topic, "flush.policy=every:records=1000", "max.exposed=records=5,age=1h")
	s.produce(orders, 1, "reserves again")
	s.disk.HoldSyncs("topic*")
	s.produce(orders, 1, make([]string, 5)...)
	require.True(t, s.offer(orders, 1, s.batch("beyond the cap")).waits())
	s.cutPower()
	s.start()
	require.EqualValues(t, 5, s.onlyLoss().RecordsMax)
}

func TestOwnStoreThatVanishesIsALoss(t *testing.T) {
	s := newStory(t)
	s.reserved("stores=1")
	s.stop()
	for _, file := range filesNamed(s.disk, "topic") {
		s.disk.RemoveFile(file.Name)
	}
	s.start()
	require.Zero(t, s.onlyLoss().FirstOffset)
	require.Equal(t, s.onlyLoss().LastOffset+1, s.produce(orders, 1, "next"))
}
