package architecture

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/promise"
)

const (
	moduleRoot = "../.."
	promises   = moduleRoot + "/docs/promises/"
)

func TestTheCoreIsDeterministic(t *testing.T) {
	t.Parallel()
	checkDeterminism(t, moduleRoot).requireNone(t)
}

func TestImportsRunOneWayBetweenKnownFolders(t *testing.T) {
	t.Parallel()
	checkLayout(t, moduleRoot).requireNone(t)
}

func TestEverySourceOfNondeterminismIsFound(t *testing.T) {
	t.Parallel()
	root, marked := unpack(t, "determinism.txtar")
	require.Equal(t, marked, checkDeterminism(t, root).marks())
}

func TestEveryBreachOfTheLayoutIsFound(t *testing.T) {
	t.Parallel()
	root, marked := unpack(t, "layout.txtar")
	require.Equal(t, marked, checkLayout(t, root).marks())
}

func TestExportedNamesAreAsPromisedAndTheLibraryCanNameItsTypes(t *testing.T) {
	t.Parallel()
	exported := readExports(t, moduleRoot)
	promise.Keep(t, promises+"go.txt", exported.lines)
	exported.checkLibrary().requireNone(t)
}

func TestJSONFieldsAreAsPromised(t *testing.T) {
	t.Parallel()
	printed, stored := readJSON(t, moduleRoot)
	promise.Keep(t, promises+"json.txt", printed)
	promise.Keep(t, promises+"metadata.txt", stored)
}

func TestCodesAreAsPromised(t *testing.T) {
	t.Parallel()
	promise.Keep(t, promises+"codes.txt", readCodes(t, moduleRoot))
}

func TestEveryTypeThatAUserCannotNameIsFound(t *testing.T) {
	t.Parallel()
	root, marked := unpack(t, "exports.txtar")
	require.Equal(t, marked, readExports(t, root).checkLibrary().marks())
}
