package main

import (
	"io/fs"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cmd/internal/brokerprocess"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/internal/units"
)

func TestFirstStartIsSmallAndSaysWhatAPowerCutCosts(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	require.Regexp(t, `A power cut can cost .*100000 records.*16 ?MiB.*1s`, b.Output())
	require.NoError(t, b.Stop())

	var total int64
	require.NoError(t, filepath.Walk(b.directory, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			total += info.Size()
		}
		return err
	}))
	require.Less(t, total, int64(256*units.MiB))
}

func TestSigtermExitsZeroAndLeavesNoGap(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.try("before\n", "produce", "logs", "--acks", "1").succeeded(t)
	require.NoError(t, b.Stop())
	b.restart()
	b.try("after\n", "produce", "logs").succeeded(t)

	require.Equal(t, "after\n", b.run("consume", "logs", "--from", "1"))
	require.Equal(t, "before\nafter\n", b.run("consume", "logs", "--from", "-2"))
	require.JSONEq(t, "[]", b.admin("losses", "--json"))
}

func TestServeThatCannotStartSaysWhyInOneLine(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	fresh := func() string { return "--data-dir=" + t.TempDir() }
	for name, c := range map[string]struct {
		flags  []string
		status int
		want   string
	}{
		"unknown flag":     {[]string{fresh(), "--lisen=x"}, program.Misused, "unknown flag: --lisen"},
		"bad size":         {[]string{fresh(), "--memory=lots"}, program.Misused, `"lots".*--memory`},
		"bad policy":       {[]string{fresh(), "--flush=never"}, program.Misused, `"never".*adaptive`},
		"busy port":        {[]string{fresh(), "--listen=" + b.Brokers}, program.Failed, b.Brokers + ".*in use"},
		"busy admin port":  {[]string{fresh(), "--admin=" + b.Admin}, program.Failed, b.Admin + ".*in use"},
		"locked directory": {[]string{"--data-dir=" + b.directory}, program.Failed, "data is in use by process " + strconv.Itoa(b.ID())},
	} {
		t.Run(name, func(t *testing.T) {
			arguments := append([]string{"serve", "--listen", brokerprocess.AnyPort, "--admin", brokerprocess.AnyPort}, c.flags...)
			ended := execute(t, "", binary(t), arguments...)
			require.Regexp(t, c.want, ended.failed(t, c.status))
			require.Empty(t, ended.out)
		})
	}
	b.try("unharmed\n", "produce", "logs").succeeded(t)
}
