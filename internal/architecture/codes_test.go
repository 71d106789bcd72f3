package architecture

import (
	"go/types"
	"testing"

	"golang.org/x/tools/go/packages"
)

// codeKinds gives the word under which the record lists the values of each type.
var codeKinds = map[string]string{
	modulePath + "/io/internal/web.errorCode":   "error",
	modulePath + "/internal/health.findingCode": "finding",
}

// readCodes lists every constant that is used as the code of an error or a finding.
func readCodes(t *testing.T, root string) (codes []string) {
	for _, pkg := range load(t, newFindings(t, root), packages.NeedSyntax|packages.NeedTypesInfo, "./io/internal/web", "./internal/health") {
		for _, used := range pkg.TypesInfo.Types {
			if kind, isCode := codeKinds[types.TypeString(used.Type, nil)]; isCode && used.Value != nil && used.Value.ExactString() != `""` {
				codes = append(codes, kind+": "+used.Value.ExactString())
			}
		}
	}
	return codes
}
