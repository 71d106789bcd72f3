package web

import (
	"context"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
)

func init() {
	register(
		jsonRoute("GET /v1/directories", "This broker's data directories", describeCluster, (*api).directories),
		jsonRoute("POST /v1/directories", "Add a data directory to this broker", alterCluster, (*api).addDirectory),
		jsonRoute("POST /v1/directories/release", "Lift a directory's fences, by recovering it", alterCluster, (*api).releaseDirectory),
		jsonRoute("POST /v1/directories/drain", "Move a directory's partitions to the others", alterCluster, drainDirectory(false)),
		jsonRoute("POST /v1/directories/undrain", "Stop draining a directory", alterCluster, drainDirectory(true)),
	)
}

type directory struct {
	Name       string        `json:"name"`
	RAID       env.RAIDLevel `json:"raid"`
	Degraded   bool          `json:"degraded"`
	Rebuilding bool          `json:"rebuilding"`
	Draining   bool          `json:"draining"`
	WriteFence string        `json:"write_fence"`
	ReadFence  string        `json:"read_fence"`
	Stores     []store       `json:"stores"`
}

type store struct {
	Topic          string `json:"topic"`
	Partitions     int    `json:"partitions"`
	Full           bool   `json:"full"`
	MaxExposed     string `json:"max_exposed"`
	ExposedRecords int64  `json:"exposed_records"`
	ExposedBytes   int64  `json:"exposed_bytes"`
}

func (a *api) directories(ctx context.Context, _ nothing) ([]directory, error) {
	status, err := ask(ctx, a, (*cluster.Node).Status)
	listed := make([]directory, len(status.Directories))
	for i, from := range status.Directories {
		listed[i] = describe(from)
	}
	return listed, err
}

func describe(from core.DirectoryStatus) directory {
	described := directory{Name: from.Name, RAID: from.Array.Level, Degraded: from.Array.Degraded, Rebuilding: from.Array.Rebuilding,
		Draining: from.Draining, WriteFence: textOf(from.WriteFence), ReadFence: textOf(from.ReadFence), Stores: []store{}}
	for _, s := range from.Stores {
		described.Stores = append(described.Stores, store{Topic: s.Topic, Partitions: s.Partitions, Full: s.Full,
			MaxExposed: s.Cap.String(), ExposedRecords: s.Exposed.Records, ExposedBytes: s.Exposed.Bytes})
	}
	return described
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// directoryRequest has the name in the body, since it is a path.
type directoryRequest struct {
	Name string `json:"name"`
}

// changeDirectory answers with the directories as they then are.
func (a *api) changeDirectory(ctx context.Context, in directoryRequest, change func(*cluster.Node, func(error))) ([]directory, error) {
	if in.Name == "" {
		return nil, errNoDirectory
	}
	if err := a.node.Run(ctx, change); err != nil {
		return nil, err
	}
	return a.directories(ctx, nothing{})
}

var errNoDirectory = badRequest(`no directory is named: send {"name": "DIRECTORY"}`)

func (a *api) addDirectory(ctx context.Context, in directoryRequest) ([]directory, error) {
	if in.Name == "" {
		return nil, errNoDirectory
	}
	if err := a.node.AddDirectory(ctx, in.Name); err != nil {
		return nil, err
	}
	return a.directories(ctx, nothing{})
}

func (a *api) releaseDirectory(ctx context.Context, in directoryRequest) ([]directory, error) {
	return a.changeDirectory(ctx, in, func(n *cluster.Node, done func(error)) { n.Release(in.Name, done) })
}

func drainDirectory(cancel bool) func(*api, context.Context, directoryRequest) ([]directory, error) {
	return func(a *api, ctx context.Context, in directoryRequest) ([]directory, error) {
		return a.changeDirectory(ctx, in, func(n *cluster.Node, done func(error)) { n.Drain(in.Name, cancel, done) })
	}
}
