// Package terminal prints tables, JSON and messages in which text from users or from the
// network stays text: it cannot move the cursor, start a line or reorder what is shown.
package terminal

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Escape writes control characters, invisible format characters and bytes that are not
// UTF-8 as Go escapes. The result is for reading, and cannot always be decoded again.
func Escape(text string) string {
	var escaped strings.Builder
	for len(text) > 0 {
		character, size := utf8.DecodeRuneInString(text)
		switch {
		case character == utf8.RuneError && size == 1:
			fmt.Fprintf(&escaped, `\x%02x`, text[0])
		case strconv.IsGraphic(character):
			escaped.WriteString(text[:size])
		default:
			escaped.WriteString(strings.Trim(strconv.QuoteRune(character), "'"))
		}
		text = text[size:]
	}
	return escaped.String()
}

// Count gives a number with its noun, as in "1 record" and "2 records".
func Count[N ~int | ~int32 | ~int64](number N, noun string) string {
	if number == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", number, noun)
}
