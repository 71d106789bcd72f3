package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/core"
)

const both = "master,broker"

// The stories mostly wait for elections and leases, so more run at once than -parallel would allow.
func TestCluster(t *testing.T) {
	t.Parallel()
	var running sync.WaitGroup
	for name, story := range map[string]func(*testing.T){
		"ClientsOutliveTheMasters":              clientsOutliveTheMasters,
		"RollingRestartLosesNothing":            rollingRestartLosesNothing,
		"DrainedBrokerCanBeSwitchedOff":         drainedBrokerCanBeSwitchedOff,
		"LostDiskCostsOnlyWhatTheLedgerSays":    lostDiskCostsOnlyWhatTheLedgerSays,
		"ReturningDiskIsSalvaged":               returningDiskIsSalvaged,
		"HistoryNodeSparesTheBroker":            historyNodeSparesTheBroker,
		"SingleNodeGrows":                       singleNodeGrows,
		"StrangersAreRefused":                   strangersAreRefused,
		"PromotedArchiveGoesOnWhereItsGroupWas": promotedArchiveGoesOnWhereItsGroupWas,
		"OneCommandStartsATrial":                oneCommandStartsATrial,
	} {
		running.Go(func() { t.Run(name, story) })
	}
	running.Wait()
}

func clientsOutliveTheMasters(t *testing.T) {
	c := startCluster(t, "master", "master", "master", "broker", "broker")
	b := c.nodes[4].broker
	require.NotContains(t, c.nodes[1].Output(), "Kafka clients")
	require.Contains(t, c.nodes[1].Output(), "Node 1, with the roles master.")
	waiting, auto := startTraffic(b, "waiting"), startTraffic(b, "auto", "--set", "failover=auto")
	require.Regexp(t, `(?m)^3 +active `, b.admin("master", "transfer", "3"))
	c.nodes[1].admin("tier", "flush")

	c.nodes[3].Kill()
	b.persist("broker", "set", "all", "--tier-interval", "5s")
	require.Contains(t, []core.NodeID{1, 2}, b.overview().ActiveMaster)
	auto.requireIntact(b)

	c.nodes[1].Kill()
	c.nodes[2].Kill()
	require.Contains(t, b.tryAdmin("broker", "set", "4", "online").failed(t, program.Failed), "master")
	require.Contains(t, b.admin("broker", "list"), "none answers")
	waiting.awaitMore()

	c.start(c.nodes[1], c.nodes[2], c.nodes[3])
	require.Equal(t, "5s", c.nodes[3].overview().Settings["tier-interval"])
	waiting.requireIntact(b)
	require.Zero(t, waiting.failures.Load()+auto.failures.Load())
	require.Empty(t, b.losses())
}

func rollingRestartLosesNothing(t *testing.T) {
	c := startCluster(t, both, both, both)
	b := c.nodes[1].broker
	waiting, safe := startTraffic(b, "waiting"), startTraffic(b, "safe", "--set", "durability=tier")
	b.try(logLines(300), "produce", "exposed", "--acks", "1").succeeded(t)
	for id := range core.NodeID(3) {
		require.NoError(t, c.nodes[id+1].Stop())
		c.start(c.nodes[id+1])
		waiting.awaitMore()
	}
	waiting.requireIntact(b)
	safe.requireIntact(b)
	requireSameText(t, logLines(300), b.run("consume", "exposed"))
	require.Empty(t, b.losses())
}

func drainedBrokerCanBeSwitchedOff(t *testing.T) {
	c := startCluster(t, both, "broker", "broker")
	b, leaving := c.nodes[1].broker, c.nodes[3]
	orders := startTraffic(b, "orders")
	b.run("topic", "create", "logs", "-p", "30")
	b.try(logLines(3000), "produce", "logs", "--key-separator", "\t", "--acks", "1").succeeded(t)
	records := sorted(b.run("consume", "logs", "--json"))
	require.Contains(t, b.admin("directory", "list", "--broker", "3"), leaving.directory)

	leaving.admin("broker", "drain", "3")
	require.Regexp(t, `(?m)^3 +broker +online +\S+ +0 `, b.admin("broker", "drain", "3", "--cancel"))
	plan := b.admin("broker", "rebalance", "--dry-run")
	require.Regexp(t, `(?m)^logs +\d+ +[12] +3$`, plan)
	require.Zero(t, b.statusOf(leaving).Partitions)
	moved := strings.Count(b.admin("broker", "rebalance"), "\n") - 1
	require.Equal(t, moved, b.statusOf(leaving).Partitions)
	orders.awaitMore()

	require.Regexp(t, `(?m)^3 +broker +draining +\S+ +0 +0 `, b.admin("broker", "drain", "3"))
	require.NoError(t, leaving.Stop())
	require.Regexp(t, `(?m)^3 +broker +removed `, b.admin("broker", "remove", "3"))
	orders.requireIntact(b)
	requireSameText(t, records, sorted(b.run("consume", "logs", "--json")))
	require.Zero(t, orders.failures.Load())
	require.Empty(t, b.losses())
	require.Contains(t, b.run("group", "list"), "orders-readers")
	require.Contains(t, b.run("group", "describe", "orders-readers"), "orders")
	require.Contains(t, leaving.attempt(), "has been removed")
}

// strand leaves two records that the tier lacks on a node, after one that it has.
func strand(b *broker, owner *node) (partition string) {
	b.run("topic", "create", "logs", "-p", "3")
	partition = fmt.Sprint(b.partitionOn(owner, "logs"))
	b.try("uploaded\n", "produce", "logs", "--partition", partition).succeeded(b.t)
	b.admin("tier", "flush")
	b.try("local\nonly\n", "produce", "logs", "--partition", partition).succeeded(b.t)
	return partition
}

func lostDiskCostsOnlyWhatTheLedgerSays(t *testing.T) {
	c := startClusterOn(t, startRemote(t), []string{"--tier-interval=1h"}, both, both, both)
	b, lost := c.nodes[2].broker, c.nodes[1]
	partition := strand(b, lost)
	safe := startTraffic(b, "safe", "--set", "durability=tier")
	lost.destroy()
	safe.awaitMore()
	require.Empty(t, b.losses("logs"), "a topic waits for its disk by default")
	require.Contains(t, b.tryAdmin("broker", "remove", "1").failed(t, program.Failed), "--force")
	require.Contains(t, lost.attempt(), "--rejoin")

	lost.flags = append(lost.flags, "--rejoin")
	c.start(lost)
	require.True(t, b.statusOf(lost).Voter)
	b.try("later\n", "produce", "logs", "--partition", partition).succeeded(t)
	read := b.run("consume", "logs")
	losses := b.losses("logs")
	require.Len(t, losses, 1)
	require.Equal(t, "failover", losses[0].Cause)
	// An upload for the other topic may have taken them along.
	want := map[int64]string{1: "uploaded\nlater\n", 3: "uploaded\nlocal\nonly\nlater\n"}
	require.Equal(t, want[losses[0].FirstOffset], read)
	safe.requireIntact(b)
}

func returningDiskIsSalvaged(t *testing.T) {
	c := startClusterOn(t, startRemote(t), []string{"--tier-interval=1h"}, both, "broker")
	b, away := c.nodes[1].broker, c.nodes[2]
	partition := strand(b, away)
	away.Kill()
	atRisk := `(?m)^logs +` + partition + ` +1 `
	require.Regexp(t, atRisk, b.admin("broker", "fail", "2", "--dry-run"))
	require.Equal(t, "offline", b.statusOf(away).State)
	require.Contains(t, b.tryAdmin("broker", "drain", "2").failed(t, program.Failed), "offline")
	b.admin("broker", "set", "2", "online")
	require.Regexp(t, atRisk, b.admin("broker", "fail", "2"))
	require.Regexp(t, `(?s)logs +`+partition+` +1 .*failover +the partition reopened`, b.admin("losses"))
	require.Equal(t, "uploaded\n", b.run("consume", "logs"))

	c.start(away)
	salvage := func(arguments ...string) outcome {
		return execute(t, "", binary(t), append(arguments, "--data-dir", away.directory)...)
	}
	await(t, func() bool { return strings.Contains(salvage("salvage").succeeded(t), core.StrandedSuffix) })
	require.Regexp(t, `(?m)^logs +`+partition+` +1 +2 +2 `, salvage("salvage").succeeded(t))
	require.Equal(t, "local\nonly\n", salvage("salvage", "logs").succeeded(t))
	require.Contains(t, salvage("salvage", "other").failed(t, program.Failed), `"other"`)
	require.Equal(t, "uploaded\n", b.run("consume", "logs"))
}

func historyNodeSparesTheBroker(t *testing.T) {
	c := planCluster(t, startRemote(t), 1)
	owner, history, former := c.plan(1, both), c.plan(2, "history", "--s3-endpoint="+c.remote.Endpoint), c.plan(3, "broker")
	c.start(owner, history, former)
	// What another broker took in is only in the tier.
	owner.admin("broker", "drain", "1")
	for _, topic := range []string{"first", "second"} {
		owner.try(logLines(5000), "produce", topic).succeeded(t)
	}
	owner.admin("broker", "set", "1", "online")
	owner.admin("broker", "drain", "3")
	gets := func() int { return c.remote.proxy.Requests()[http.MethodGet] }
	before := gets()
	requireSameText(t, logLines(5000), owner.run("consume", "first"))
	require.Equal(t, before, gets())

	history.Kill()
	requireSameText(t, logLines(5000), owner.run("consume", "second"))
	require.Greater(t, gets(), before, "with no history node the broker reads the tier itself")
}

func singleNodeGrows(t *testing.T) {
	c := planCluster(t, startRemote(t), 3)
	first := c.plan(1, both)
	together := first.flags
	first.flags = nil
	c.start(first)
	orders := startTraffic(first.broker, "orders")
	first.try(logLines(500), "produce", "logs").succeeded(t)
	first.run("consume", "logs", "--group", "indexer", "-n", "123")
	require.NoError(t, first.Stop())

	first.flags = together
	c.start(first, c.plan(2, both), c.plan(3, both))
	b := c.nodes[2].broker
	require.Regexp(t, `(?s)1 +\w+ +true.*2 +\w+ +true.*3 +\w+ +true`, b.admin("master", "list"))
	b.admin("broker", "drain", "1")
	require.Regexp(t, `(?m)^1 +not-voting`, b.admin("master", "remove", "1"))
	require.NoError(t, first.Stop())
	orders.requireIntact(b)
	requireSameText(t, strings.TrimPrefix(logLines(500), logLines(123)), b.run("consume", "logs", "--group", "indexer"))
	require.Empty(t, b.losses())
}

func strangersAreRefused(t *testing.T) {
	c, other := startCluster(t, both, "broker"), startCluster(t, both, "broker")
	b := c.nodes[1].broker
	require.Contains(t, c.plan(2, "broker").attempt(), "node id 2 is in use")
	require.Contains(t, c.plan(3, "broker").attempt("--tier=", "--s3-endpoint="), "a cluster needs a tier")

	require.NoError(t, other.nodes[2].Stop())
	stranger := c.plan(2, "broker")
	stranger.directory = other.nodes[2].directory
	require.Contains(t, stranger.attempt(), "cluster")
	require.Contains(t, stranger.attempt(other.remote.flags()...), "cluster")
	require.Len(t, b.overview().Nodes, 2)

	require.Contains(t, b.tryAdmin("broker", "drain", "9").failed(t, program.Failed), "no such node")
	require.Contains(t, b.tryAdmin("broker", "set", "2", "--flush", "often").failed(t, program.Failed), "often")
	require.Contains(t, b.tryAdmin("master", "remove", "1").failed(t, program.Failed), "only master")
	for _, wrong := range []string{"broker set 2", "broker set 2 asleep", "broker set all online", "broker fail two", "broker fail 2 --directory=", "master transfer 0"} {
		b.tryAdmin(strings.Fields(wrong)...).failed(t, program.Misused)
	}
	require.Contains(t, b.admin("broker", "set", "2", "read-only", "--flush", "stripe"), "flush=stripe")
	require.NotContains(t, b.admin("broker", "set", "2", "--flush="), "flush=")
}

func oneCommandStartsATrial(t *testing.T) {
	b := startBroker(t, "--try-cluster", fmt.Sprint("--cluster-listen=127.0.0.1:", *firstPort+int(portsTaken.Add(3))-2))
	require.Regexp(t, `(?s)1 +\w+ +true.*2 +\w+ +true.*3 +\w+ +true`, b.admin("master", "list"))
	b.try(logLines(100), "produce", "logs").succeeded(t)
	b.admin("broker", "drain", "1")
	require.NoError(t, b.Stop())
	b.listen("127.0.0.1:0")
	requireSameText(t, logLines(100), b.run("consume", "logs"))
	require.Empty(t, b.losses())
}
