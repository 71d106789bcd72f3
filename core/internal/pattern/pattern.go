// Package pattern says what a client's regular expression would cost, before the loop spends that.
package pattern

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

var ignoresCase = regexp.MustCompile(`\(\?[msU]*i`)

// ParsingCost charges, as instructions, for what could keep the parser busy for seconds: each
// Unicode class, and where case is ignored each range, which it folds character by character.
func ParsingCost(text string) int {
	const classCost, charactersPerInstruction, widestRange = 25, 512, 0x20000
	cost := classCost * (strings.Count(text, `\p`) + strings.Count(text, `\P`))
	if !ignoresCase.MatchString(text) {
		return cost
	}
	for _, after := range strings.Split(text, "-")[1:] {
		last, _ := utf8.DecodeRuneInString(after)
		if strings.HasPrefix(after, `\x{`) {
			last = widestRange
		}
		cost += min(int(last), widestRange) / charactersPerInstruction
	}
	return cost
}

// Size is about how many instructions an expression compiles to, without the cost of compiling it.
// It stops counting just above limit.
func Size(parsed *syntax.Regexp, limit int) int {
	size := 1
	if parsed.Op == syntax.OpLiteral {
		size = len(parsed.Rune)
	}
	for _, part := range parsed.Sub {
		size += Size(part, limit)
	}
	return min(size*max(1, parsed.Min, parsed.Max), limit+1)
}
