package device

// add extends what is asked of a member. The chunks of one request follow each other on a
// member, so the kernel merges them into one.
func (s *span) add(part span) {
	if s.bytes == 0 {
		s.offset = part.offset
	}
	s.bytes += part.bytes
}

func (s span) skip(bytes int64) span { return span{s.offset + bytes, s.bytes - bytes} }

// planRead fills a.reads.
func (a *Array) planRead(whole span) {
	clear(a.reads)
	for whole.bytes > 0 {
		holder, part := a.locate(whole)
		if source := a.idlestCopy(holder); source >= 0 {
			a.reads[source].add(part)
		} else {
			a.readRows(part)
		}
		whole = whole.skip(part.bytes)
	}
}

// idlestCopy picks the healthy mirror with the shortest queue, or returns -1.
func (a *Array) idlestCopy(holder int) int {
	best, now := -1, a.sched.Now()
	for i := holder; i < holder+a.copies; i++ {
		m := &a.drives[i]
		if m.health == healthy && (best < 0 || max(m.channel, now) < a.drives[best].channel) {
			best = i
		}
	}
	return best
}

// readRows asks every member for the same rows, to compute what a missing one held.
func (a *Array) readRows(rows span) {
	for i := range a.reads {
		a.reads[i].add(rows)
	}
}

// planWrite fills a.writes, and a.reads with what must be read first to compute parity.
func (a *Array) planWrite(whole span) (mustRead bool) {
	clear(a.reads)
	clear(a.writes)
	for rest := whole; rest.bytes > 0; {
		holder, part := a.locate(rest)
		for i := range a.copies {
			a.writes[holder+i].add(part)
		}
		rest = rest.skip(part.bytes)
	}
	for rest := whole; a.parity > 0 && rest.bytes > 0; {
		part := span{rest.offset, min(rest.bytes, a.stripeBytes()-rest.offset%a.stripeBytes())}
		a.planParity(part)
		mustRead = mustRead || part.bytes < a.stripeBytes()
		rest = rest.skip(part.bytes)
	}
	return mustRead
}

// planParity plans the parity of a write within one stripe. Like md, it reads either the old
// data and parity or the data that is not being written, whichever is less.
func (a *Array) planParity(part span) {
	stripe := part.offset / a.stripeBytes()
	rows := span{stripe * a.chunk, min(part.bytes, a.chunk)}
	if within := part.offset % a.chunk; within+part.bytes <= a.chunk {
		rows.offset += within
	}
	readOld := part.bytes+int64(a.parity)*rows.bytes <= int64(a.data)*rows.bytes-part.bytes

	needsMissing := false
	for chunk := range a.members {
		holder := a.holder(stripe, chunk)
		start := stripe*a.stripeBytes() + int64(chunk)*a.chunk
		written := max(0, min(part.end(), start+a.chunk)-max(part.offset, start))
		if chunk >= a.data {
			written = rows.bytes
			a.writes[holder].add(rows)
		}
		needed := rows.bytes - written
		if readOld {
			needed = written
		}
		a.reads[holder].add(span{rows.offset, needed})
		needsMissing = needsMissing || needed > 0 && chunk < a.data && a.drives[holder].health != healthy
	}
	if needsMissing {
		for i := range a.reads {
			a.reads[i].add(span{rows.offset, max(0, rows.bytes-a.reads[i].bytes)})
		}
	}
}
