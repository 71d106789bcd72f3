package web

import (
	"time"

	"github.com/sluice/sluice/internal/mark"
)

// position is a place in a partition, as text or as a number.
type position struct {
	mark.Position
	given bool
}

func (p *position) UnmarshalText(text []byte) (err error) {
	p.Position, err = mark.Parse(string(text), time.Now())
	p.given = true
	return err
}

func (p *position) UnmarshalJSON(data []byte) error {
	if len(data) >= 2 && data[0] == '"' {
		data = data[1 : len(data)-1]
	}
	if err := p.UnmarshalText(data); err != nil {
		return badRequest("%.100q is not a position: %v", data, err)
	}
	return nil
}
