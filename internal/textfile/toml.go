package textfile

import (
	"fmt"
	"strings"
)

// The TOML parser's time and memory grow with the square of the depth, and it sets no limit itself.
const depthMax, keysMax = 16, 20_000

// ReadTOML is Read for a text that is to be given to the TOML parser.
func ReadTOML(path string) (string, error) {
	text, err := Read(path)
	if err != nil {
		return "", err
	}
	var brackets, dots, keys int
	for rest := text; rest != ""; rest = afterToken(rest) {
		switch rest[0] {
		case '[', '{':
			brackets++
		case ']', '}':
			brackets, dots = max(0, brackets-1), 0
		case '.':
			dots++
		case '=':
			keys, dots = keys+1, 0
		case ',', '\n':
			dots = 0
		}
		if brackets+dots > depthMax {
			return "", fmt.Errorf("%s, line %d: this is nested more than %d deep, which no setting is: look for a missing quote or bracket",
				path, 1+strings.Count(text[:len(text)-len(rest)], "\n"), depthMax)
		}
		if keys > keysMax {
			return "", fmt.Errorf("%s has more than %d keys, so it is not a file of settings", path, keysMax)
		}
	}
	return text, nil
}

// afterToken passes over a comment, a string or one byte.
func afterToken(text string) string {
	switch text[0] {
	case '#':
		return text[len(strings.SplitN(text, "\n", 2)[0]):]
	case '"', '\'':
		return afterString(text)
	}
	return text[1:]
}

func afterString(text string) string {
	quote := text[:1]
	if long := strings.Repeat(quote, 3); strings.HasPrefix(text, long) {
		quote = long
	}
	for at := len(quote); at < len(text); at++ {
		if text[at] == '\\' && quote[0] == '"' {
			at++
		} else if strings.HasPrefix(text[at:], quote) {
			return strings.TrimLeft(text[at:], quote)
		}
	}
	return ""
}
