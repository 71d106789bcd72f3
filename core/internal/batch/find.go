package batch

import "github.com/sluice/sluice/internal/meta"

// Found is the offset and timestamp of one record.
type Found struct {
	Offset meta.Offset
	Time   meta.Timestamp
	Epoch  meta.Epoch
}

// FirstAt gives the first record of a stored batch that is at or after both from and time.
func (r *Reader) FirstAt(b Batch, from meta.Offset, time meta.Timestamp) (found Found, ok bool, err error) {
	if b.HasAppendTime() {
		return Found{max(from, b.Base()), b.MaxTime(), b.Epoch()}, b.MaxTime() >= time && from < b.End(), nil
	}
	err = r.walk(b, nil, func(delta int32, at meta.Timestamp) bool {
		found = Found{b.Base() + meta.Offset(delta), at, b.Epoch()}
		ok = found.Offset >= from && at >= time
		return !ok
	})
	return found, ok && err == nil, err
}
