package serve

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/io/server"
)

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "sluice.toml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func resolved(arguments ...string) (server.Config, error) {
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	settings := addFlags(flags)
	if err := flags.Parse(arguments); err != nil {
		return server.Config{}, err
	}
	return settings.resolve(flags)
}

func TestFlagWinsOverVariableAndVariableOverFile(t *testing.T) {
	t.Setenv("SLUICE_CONFIG", saved(t, "node-id = 3\ndefault-partitions = 3\nauto-create-topics = false\ndata-dir = ['file']"))
	t.Setenv("SLUICE_NODE_ID", "2")
	t.Setenv("SLUICE_DEFAULT_PARTITIONS", "2")
	t.Setenv("SLUICE_DATA_DIR", "/srv/a, /srv/b")
	config, err := resolved("--node-id", "1")
	require.NoError(t, err)
	require.EqualValues(t, 1, config.Node)
	require.Equal(t, 2, config.DefaultPartitions)
	require.False(t, config.AutoCreateTopics)
	require.Equal(t, []string{"/srv/a", "/srv/b"}, config.DataDirs)
}

func TestFileIsReadAsPeopleSaveIt(t *testing.T) {
	const plain = "# Sluice\nmemory = \"64MiB\"\ndata-dir = [\"/srv/a\"]\n"
	for name, text := range map[string]string{
		"plain":       plain,
		"Notepad":     "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":      "\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00",
		"spaced unit": "memory='64 MiB'\ndata_dir='/srv/a'",
		"bare number": "memory = 67_108_864\n\"data-dir\" = [\n  '/srv/a',\n]",
	} {
		config, err := resolved("--config", saved(t, text))
		require.NoError(t, err, name)
		require.EqualValues(t, 64*units.MiB, config.MemoryBytes, name)
		require.Equal(t, []string{"/srv/a"}, config.DataDirs, name)
	}
}

func TestRolesAndMastersAreAStringOrAnArray(t *testing.T) {
	check := func(arguments ...string) {
		config, err := resolved(append(arguments, "--tier", "file:///mnt/tier", "--allow-anonymous")...)
		require.NoError(t, err)
		require.Equal(t, "master,history", config.Roles.String())
		require.Equal(t, "1@a:9744,2@b:9744", config.Masters.String())
	}
	check("--config", saved(t, "roles = 'master, history'\nmasters = '1@a:9744,2@b:9744'"))
	check("--config", saved(t, "roles = ['master', 'history']\nmasters = ['1@a:9744', '2@b:9744']"))
	t.Setenv("SLUICE_ROLES", "master,history")
	t.Setenv("SLUICE_MASTERS", "1@a:9744, 2@b:9744")
	check("--config", saved(t, "roles = ['broker']\nmasters = ['1@c:9744']"))
}

func TestTrialNodesTakeTheNextPorts(t *testing.T) {
	addresses, err := portsFrom("127.0.0.1:9092")
	require.NoError(t, err)
	require.Equal(t, []string{"127.0.0.1:9092", "127.0.0.1:9093", "127.0.0.1:9094"}, addresses)
	_, err = portsFrom("127.0.0.1:65535")
	require.ErrorContains(t, err, "three ports")
}

func TestMistakeInAFileIsNamed(t *testing.T) {
	for text, reason := range map[string]string{
		"memroy = '1GiB'":                  `"memroy" is not a setting: the nearest is memory`,
		"config = 'other.toml'":            `"config" is not a setting`,
		"\nmemory = 1GiB":                  "line 2",
		"memory = 'lots'":                  "memory: ",
		"memory = '1MiB'":                  "at least 32MiB",
		"listen = ['a:1', 'b:1']":          "listen: it has 2 values",
		"node-id = 1\nnode_id = 2":         "given twice",
		"[serve]\nnode-id = 1":             "no tables",
		"flush = 'often'":                  "often",
		"default-partitions = 0":           "from 1 to",
		"data-dir = ''":                    "empty",
		"admin = ''":                       "HOST:PORT",
		"max-exposed.records = 5":          "no tables",
		"advertise = 'PLAINTEXT://a:9092'": "HOST:PORT",
	} {
		_, err := resolved("--config", saved(t, text))
		require.ErrorContains(t, err, reason, text)
	}
}

func TestMistakeInAVariableIsNamed(t *testing.T) {
	t.Setenv("SLUICE_MAX_EXPOSED", "rows=5")
	_, err := resolved()
	require.ErrorContains(t, err, "SLUICE_MAX_EXPOSED: ")
}

// console interrupts the command once it has announced itself.
type console struct {
	strings.Builder
	interrupt func()
}

func (c *console) Write(data []byte) (int, error) {
	if strings.HasPrefix(string(data), "Admin:") {
		c.interrupt()
	}
	return c.Builder.Write(data)
}

func serveBriefly(t *testing.T, arguments ...string) (status int, out, errs string) {
	t.Setenv("GOMEMLIMIT", "off")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stdout, stderr, command := &console{interrupt: cancel}, new(strings.Builder), Command()
	command.SetOut(stdout)
	command.SetErr(stderr)
	command.SetArgs(append([]string{"--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--data-dir", t.TempDir()}, arguments...))
	return program.Run(ctx, command), stdout.String(), stderr.String()
}

func TestServeSaysWhereItListensAndWhatAPowerCutCosts(t *testing.T) {
	status, out, errs := serveBriefly(t, "--max-exposed", "records=1020")
	require.Equal(t, program.Succeeded, status, errs)
	require.Regexp(t, `(?s)at most 1020 records, at most 16 ?MiB, at most 1s.*Kafka clients: 127.0.0.1:[1-9].*Stopped`, out)
	require.Contains(t, describeCap(flush.NoCap()), "lifted")
}

func TestBadFlagGetsOneLine(t *testing.T) {
	status, out, errs := serveBriefly(t, "--flush", "often")
	require.Equal(t, program.Misused, status)
	require.Empty(t, out)
	require.Equal(t, 1, strings.Count(errs, "\n"))
}
