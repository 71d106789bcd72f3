package terminal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// PrintJSON writes a value as one line of JSON.
func PrintJSON(out io.Writer, value any) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := out.Write(escapeJSON(encoded.Bytes()))
	return err
}

// encoding/json passes DEL, the C1 controls and the bidirectional overrides through, and
// terminals obey them. They can only occur inside strings, where an escape means the same.
func escapeJSON(encoded []byte) []byte {
	escaped := make([]byte, 0, len(encoded))
	for len(encoded) > 0 {
		character, size := utf8.DecodeRune(encoded)
		if character < 0x7f || strconv.IsGraphic(character) {
			escaped = append(escaped, encoded[:size]...)
		} else {
			for _, unit := range utf16.AppendRune(nil, character) {
				escaped = fmt.Appendf(escaped, `\u%04x`, unit)
			}
		}
		encoded = encoded[size:]
	}
	return escaped
}
