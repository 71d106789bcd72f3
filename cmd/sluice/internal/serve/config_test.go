package serve

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/internal/units"
)

func printConfig(t *testing.T, status int, arguments ...string) string {
	t.Helper()
	var out strings.Builder
	root := &cobra.Command{Use: "sluice"}
	root.AddCommand(ConfigCommand())
	root.SetArgs(append([]string{"config"}, arguments...))
	root.SetOut(&out)
	root.SetErr(&out)
	require.Equal(t, status, program.Run(t.Context(), root), out.String())
	return out.String()
}

func TestConfigSaysWhereEachValueCameFrom(t *testing.T) {
	file := saved(t, "node-id = 3\ndefault-partitions = 3\ndata-dir = ['/srv/a', '/srv/b']")
	t.Setenv("SLUICE_NODE_ID", "2")
	t.Setenv("SLUICE_MEMORY", "1GiB")
	t.Setenv("SLUICE_MEMROY", "2GiB")
	var found configuration
	require.NoError(t, json.Unmarshal([]byte(printConfig(t, program.Succeeded, "--config", file, "--memory=64MiB", "--changed", "--json")), &found))
	require.Equal(t, []setting{{"data-dir", "/srv/a,/srv/b", "file", file}, {"config", file, "flag", ""}, {"memory", "64MiB", "flag", ""},
		{"default-partitions", "3", "file", file}, {"node-id", "2", "variable", "SLUICE_NODE_ID"}}, found.Settings)
	require.Contains(t, found.Warnings, "the variable SLUICE_MEMROY is not a setting, and is ignored: the nearest is SLUICE_MEMORY")
	require.Regexp(t, `\nlisten +127.0.0.1:9092 +default\n`, printConfig(t, program.Succeeded))
}

func TestConfigRefusesWhatServeWouldAndShowsNoSecret(t *testing.T) {
	require.Contains(t, printConfig(t, program.Misused, "--config", saved(t, "memroy = '1GiB'")), `"memroy" is not a setting: the nearest is memory`)
	require.Contains(t, printConfig(t, program.Misused, "--config", saved(t, "json = true")), `"json" is not a setting`)
	require.Contains(t, printConfig(t, program.Misused, "--config", saved(t, "node-id = ''")), `node-id: "" is not a whole number`)
	const secret = "wJalrXUtnFEMIK7MDENGbPxRfiCYEXAMPLEKEYwJalrXUtnFEMI"
	t.Setenv("AWS_SECRET_ACCESS_KEY", secret)
	for _, output := range []string{
		printConfig(t, program.Misused, "--tier=s3://id:"+secret+"@logs/prod"),
		printConfig(t, program.Misused, "--tier=s3://logs/prod", "--s3-endpoint=http://id:"+secret+"@127.0.0.1:9000"),
		printConfig(t, program.Succeeded, "--auth", "--cluster-secret-file", saved(t, secret), "--administrator=root", "--administrator-password-file", saved(t, secret)),
	} {
		require.NotContains(t, output, secret)
	}
}

func TestTheDefaultMemoryFollowsTheCgroup(t *testing.T) {
	const usual = 512 * units.MiB
	for name, system := range map[string]struct {
		files  map[string]string
		budget int64
	}{
		"no cgroups": {nil, usual},
		"no limit":   {map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"}, usual},
		"container":  {map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "268435456\n"}, 128 * units.MiB},
		"large":      {map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "8589934592\n"}, usual},
		"tiny":       {map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.high": "1048576\n"}, memoryMin},
		"limit of a parent": {map[string]string{"proc/self/cgroup": "0::/a.slice/b.service\n", "sys/fs/cgroup/a.slice/b.service/memory.max": "max\n",
			"sys/fs/cgroup/a.slice/memory.max": "209715200\n"}, 100 * units.MiB},
		"version 1": {map[string]string{"proc/self/cgroup": "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1\n0::/\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "536870912\n"}, 256 * units.MiB},
	} {
		root := fstest.MapFS{}
		for path, text := range system.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		require.Equal(t, system.budget, readLimit(root).budget(usual), name)
	}
	require.Empty(t, memoryLimit(units.GiB).warning(768*units.MiB))
	require.Contains(t, memoryLimit(units.GiB).warning(units.GiB), "limit of 1 GiB")
}
