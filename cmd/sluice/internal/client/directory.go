package client

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/internal/units"
)

type directory struct {
	Name       string `json:"name"`
	RAID       string `json:"raid"`
	Degraded   bool   `json:"degraded"`
	Rebuilding bool   `json:"rebuilding"`
	WriteFence string `json:"write_fence"`
	ReadFence  string `json:"read_fence"`
	Stores     []struct {
		Topic          string `json:"topic"`
		Partitions     int    `json:"partitions"`
		Full           bool   `json:"full"`
		MaxExposed     string `json:"max_exposed"`
		ExposedRecords int64  `json:"exposed_records"`
		ExposedBytes   int64  `json:"exposed_bytes"`
	} `json:"stores"`
}

func (d directory) state() string {
	var states []string
	note := func(holds bool, state string) {
		if holds && !slices.Contains(states, state) {
			states = append(states, state)
		}
	}
	note(d.WriteFence != "", "write-fenced")
	note(d.ReadFence != "", "read-fenced")
	note(d.Degraded, "degraded")
	note(d.Rebuilding, "rebuilding")
	for _, store := range d.Stores {
		note(store.Full, "full")
	}
	return cmp.Or(strings.Join(states, ","), "ok")
}

type directories []verbatim[directory]

func (all directories) tables() []*terminal.Table {
	states := terminal.NewTable("DIRECTORY", "RAID", "STATE", "CAUSE")
	stores := terminal.NewTable("DIRECTORY", "STORE", "PARTITIONS", "EXPOSED-RECORDS", "EXPOSED-BYTES", "MAX-EXPOSED")
	for _, entry := range all {
		d := entry.fields
		states.Row(d.Name, d.RAID, d.state(), strings.Trim(d.WriteFence+"; "+d.ReadFence, "; "))
		for _, store := range d.Stores {
			stores.Row(d.Name, cmp.Or(store.Topic, "(shared)"), store.Partitions, store.ExposedRecords,
				units.Bytes(store.ExposedBytes).Rounded(), store.MaxExposed)
		}
	}
	return []*terminal.Table{states, stores}
}

func newDirectoryCommand() *cobra.Command {
	var port adminPort
	command := &cobra.Command{
		Use:   "directory",
		Short: "Show a broker's data directories, and release a fenced one",
	}
	port.addFlags(command)
	command.AddCommand(&cobra.Command{
		Use:     "list",
		Short:   "List the data directories with their state and their stores",
		Example: "  sluice directory list --admin 127.0.0.1:9644",
		Args:    program.Arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			var listed directories
			if err := port.call(command.Context(), http.MethodGet, "/v1/directories", nil, &listed); err != nil {
				return err
			}
			return port.print(command.OutOrStdout(), listed)
		},
	}, &cobra.Command{
		Use:   "release DIR",
		Short: "Put a fenced directory back to work",
		Long: `Lift the fences of a data directory, once its disk is repaired. The broker recovers it as a
restart would, while its other directories go on, and enters what it lost in the ledger.
Write DIR as 'sluice directory list' shows it.`,
		Example: "  sluice directory release /srv/a",
		Args:    program.Arguments("DIR"),
		RunE:    func(command *cobra.Command, arguments []string) error { return port.release(command, arguments[0]) },
	})
	return command
}

func (p *adminPort) release(command *cobra.Command, name string) error {
	body, err := json.Marshal(map[string]string{"name": name})
	if err != nil {
		return err
	}
	var listed directories
	err = p.call(command.Context(), http.MethodPost, "/v1/directories/release", body, &listed)
	if refusal, _ := errors.AsType[problem](err); refusal.Code == "unknown_directory" {
		return fmt.Errorf("%w: write it as 'sluice directory list' shows it", err)
	}
	if err != nil {
		return err
	}
	listed = slices.DeleteFunc(listed, func(d verbatim[directory]) bool { return d.fields.Name != name })
	err = p.print(command.OutOrStdout(), listed)
	for _, d := range listed {
		if fence := cmp.Or(d.fields.WriteFence, d.fields.ReadFence); fence != "" {
			err = errors.Join(err, fmt.Errorf("%s is fenced again: %s", name, fence))
		}
	}
	return err
}
