package login

import (
	"reflect"
	"testing"

	"github.com/sluice/sluice/internal/promise"
)

func TestKeysOfASourceAreAsPromised(t *testing.T) {
	var keys []string
	for _, field := range reflect.VisibleFields(reflect.TypeFor[source]()) {
		if key, isKey := field.Tag.Lookup("toml"); isKey {
			keys = append(keys, key)
		}
	}
	promise.Keep(t, "../../docs/promises/source-logins.txt", keys)
}
