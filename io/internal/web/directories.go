package web

import (
	"context"
	"errors"
	"net/http"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/admin"
)

// ErrBadDirectory is a Node's answer if a path cannot be one of its data directories.
var ErrBadDirectory = errors.New("nothing was added")

func init() {
	explain(ErrBadDirectory, http.StatusBadRequest, "bad_request")
	register(
		jsonRoute("GET /v1/cluster/directories", "Every broker's data directories", describeCluster, (*api).allDirectories),
		jsonRoute("GET /v1/directories", "One broker's data directories", describeCluster, (*api).directories),
		jsonRoute("POST /v1/directories", "Add a data directory to this broker", alterCluster, (*api).addDirectory),
		jsonRoute("POST /v1/directories/release", "Lift a directory's fences, by recovering it", alterCluster, orderDirectory(admin.Release)),
		jsonRoute("POST /v1/directories/drain", "Move a directory's partitions to the others", alterCluster, orderDirectory(admin.Drain)),
		jsonRoute("POST /v1/directories/undrain", "Stop draining a directory", alterCluster, orderDirectory(admin.Undrain)),
	)
}

type directoryList struct {
	Items []admin.Directory `json:"items"`
	// Silent lists the brokers that did not answer.
	Silent []core.NodeID `json:"silent_brokers"`
}

func (a *api) allDirectories(ctx context.Context, _ nothing) (directoryList, error) {
	return await(ctx, a, func(n *cluster.Node, done func(directoryList, error)) {
		n.AllDirectories(func(directories []admin.Directory, silent []core.NodeID) {
			done(directoryList{directories, silent}, nil)
		})
	})
}

type atBroker struct {
	// Broker is left out for this node.
	Broker nodeID `query:"broker" json:"-"`
}

func (a *api) directories(ctx context.Context, in atBroker) ([]admin.Directory, error) {
	return await(ctx, a, func(n *cluster.Node, done func([]admin.Directory, error)) {
		n.Directories(core.NodeID(in.Broker), done)
	})
}

// directoryRequest has the name in the body, since it is a path.
type directoryRequest struct {
	Name string `json:"name"`
}

var errNoDirectory = badRequest(`no directory is named: send {"name": "DIRECTORY"}`)

func (a *api) addDirectory(ctx context.Context, in directoryRequest) ([]admin.Directory, error) {
	if in.Name == "" {
		return nil, errNoDirectory
	}
	if err := a.node.AddDirectory(ctx, in.Name); err != nil {
		return nil, err
	}
	return a.directories(ctx, atBroker{})
}

type orderRequest struct {
	atBroker
	directoryRequest
}

// orderDirectory answers with the broker's directories as they then are.
func orderDirectory(action admin.DirectoryAction) func(*api, context.Context, orderRequest) ([]admin.Directory, error) {
	return func(a *api, ctx context.Context, in orderRequest) ([]admin.Directory, error) {
		if in.Name == "" {
			return nil, errNoDirectory
		}
		return await(ctx, a, func(n *cluster.Node, done func([]admin.Directory, error)) {
			n.OrderDirectory(core.NodeID(in.Broker), admin.DirectoryOrder{Name: in.Name, Action: action}, done)
		})
	}
}
