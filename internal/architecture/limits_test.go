package architecture

import (
	"go/constant"
	"go/types"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"

	"github.com/sluice/sluice/internal/units"
)

// statedLimits gives, by package and constant, the row of docs/limits.md that states it.
var statedLimits = map[string]map[string]string{
	"core":                  {"listenersMax": "Listeners of a node"},
	"core/internal/setting": {"batchBytesLimit": "A batch, as sent", "valueBytesMax": "A setting's value", "storesMax": "A topic's own stores"},
	"core/internal/filter":  {"BytesMax": "A filter", "operationsMax": "A filter", "instructionsMax": "A filter"},
	"core/internal/batch": {
		"PlainBytesMax": "A batch, decompressed", "historyBytesMax": "A batch, decompressed",
		"inflatedBytesMax": "The batches of one request, decompressed",
	},
	"core/internal/kafka": {
		"produceBytesMax": "A Produce request", "producePartsMax": "A Produce request", "otherBytesMax": "Any other request",
		"topicNameBytesMax": "A topic's name", "createsMax": "Topics that one request creates", "autoCreatesMax": "Topics that one request creates",
	},
	"core/internal/group": {
		"nameBytesMax": "A group's name", "membersMax": "Members of a group", "rosterBytesMax": "Members of a group",
		"protocolsMax": "A classic member's assignors", "patternBytesMax": "A regular expression",
		"patternsMax": "Different regular expressions in a group", "MetadataBytesMax": "The metadata of a committed offset",
	},
	"core/internal/auth": {
		"BatchMax": "ACLs or filters in one request", "userBytesMax": "A user's name", "passwordBytesMax": "A password",
		"passwordBytesMin": "A password", "aclTextBytesMax": "A principal or a resource's name in an ACL",
	},
	"internal/meta": {
		"PartitionsMax": "Partitions in a cluster", "settingsBytesMax": "All settings and filters", "nodesMax": "Nodes",
		"ownStoresMax": "Such stores for each data directory", "ledgerEntriesMax": "Entries in the ledger",
		"viewsMax": "Views in a cluster", "viewPartitionsMax": "Their partitions", "usersMax": "Users", "ACLsMax": "ACLs",
		"GroupControlsMax": "Frozen groups", "controlledNameBytesMax": "Frozen groups", "rulesMax": "Rules", "FlowNameBytesMax": "A group, principal, client id or topic in a rule",
		"gatesMax": "Topics with controls; listed groups in all; bars", "mentionsMax": "Topics with controls; listed groups in all; bars",
		"GroupClientsMax": "Clients that stand for named groups", "MembershipsMax": "Clients that stand for named groups",
	},
	"io/internal/web": {
		"loginsMax": "Logins to the console", "loginsPerUserMax": "Logins to the console", "headerBytesMax": "A request's head",
		"bodyBytesMax": "A JSON body", "ingestBytesMax": "A body of records, as sent and as inflated", "pageItemsMax": "A list's `limit`",
		"acknowledgedIDsMax": "Losses acknowledged by id in one request",
	},
	"internal/textfile":        {"bytesMax": "A config or scenario file", "keysMax": "A config or scenario file", "depthMax": "A config or scenario file"},
	"faults/internal/array":    {"disksMax": "A scenario's drives"},
	"faults/internal/scenario": {"optionsMax": "A scenario's options, once its sweeps are written out", "runBytesMax": "What one run of a scenario writes"},
	"faults/internal/workload": {"BatchBytesMax": "A scenario's batch", "traceBytesMax": "A trace for a scenario", "PartitionsMax": "A trace for a scenario"},
}

var statedNumber = regexp.MustCompile(`(\d+)( [KMG]iB)?`)

func TestTheLimitsInTheDocsAreThoseInTheCode(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(moduleRoot + "/docs/limits.md")
	require.NoError(t, err)
	rows := map[string][]int64{}
	for line := range strings.Lines(string(page)) {
		if cells := strings.Split(line, "|"); len(cells) > 3 {
			rows[strings.TrimSpace(cells[1])] = numbersIn(cells[2])
		}
	}
	var patterns []string
	for _, folder := range slices.Sorted(maps.Keys(statedLimits)) {
		patterns = append(patterns, "./"+folder)
	}
	for _, pkg := range load(t, newFindings(t, moduleRoot), packages.NeedSyntax, patterns...) {
		for name, row := range statedLimits[folderOf(pkg.Types)] {
			if declared, found := pkg.Types.Scope().Lookup(name).(*types.Const); assert.True(t, found, "%s has no %s", pkg.PkgPath, name) {
				value, _ := constant.Int64Val(constant.ToInt(declared.Val()))
				assert.Contains(t, rows[row], value, "the row %q must state %s.%s", row, pkg.Name, name)
			}
		}
	}
}

func numbersIn(text string) (numbers []int64) {
	scales := map[string]int64{"": 1, " KiB": units.KiB, " MiB": units.MiB, " GiB": units.GiB}
	for _, match := range statedNumber.FindAllStringSubmatch(strings.ReplaceAll(text, ",", ""), -1) {
		number, _ := strconv.ParseInt(match[1], 10, 64)
		numbers = append(numbers, number*scales[match[2]])
	}
	return numbers
}
