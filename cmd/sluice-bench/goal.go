package main

import (
	"fmt"
	"strconv"
)

// goal bounds a row's median, or its ratio to the one beside it.
type goal struct {
	relation relation
	bound    float64
	subject  subject
}

type relation string

const (
	above   relation = "above"
	atLeast relation = "at least"
	atMost  relation = "at most"
	below   relation = "below"
)

type subject string

const (
	ofValue subject = ""
	ofRatio subject = "ratio "
)

func (g goal) String() string {
	return fmt.Sprintf("%s%s %s", g.subject, g.relation, strconv.FormatFloat(g.bound, 'g', 3, 64))
}

func (g goal) isMetBy(median, ratio float64) bool {
	value := median
	if g.subject == ofRatio {
		value = ratio
	}
	switch g.relation {
	case above:
		return value > g.bound
	case atLeast:
		return value >= g.bound
	case atMost:
		return value <= g.bound
	default:
		return value < g.bound
	}
}
