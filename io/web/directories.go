package web

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
)

const bodyBytesMax = 64 << 10

type directories struct{ node Node }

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

func (d directories) list(w http.ResponseWriter, r *http.Request) {
	status, err := d.node.Status(r.Context())
	listed := make([]directory, len(status.Directories))
	for i, from := range status.Directories {
		listed[i] = describe(from)
	}
	respond(w, listed, err)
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

// change takes the name in the body, since it is a path, and answers as list does.
func (d directories) change(act func(ctx context.Context, name string) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var asked struct {
			Name string `json:"name"`
		}
		err := json.NewDecoder(http.MaxBytesReader(w, r.Body, bodyBytesMax)).Decode(&asked)
		if err != nil {
			err = fmt.Errorf(`%w: send {"name": "DIRECTORY"}: %w`, errBadRequest, err)
		} else {
			err = act(r.Context(), asked.Name)
		}
		if err != nil {
			respond(w, struct{}{}, err)
			return
		}
		d.list(w, r)
	}
}

func (d directories) drain(cancel bool) http.HandlerFunc {
	return d.change(func(ctx context.Context, name string) error { return d.node.Drain(ctx, name, cancel) })
}
