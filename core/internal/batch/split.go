package batch

// Split cuts batches that lie one after another apart. It gives none unless they fill data exactly.
func Split(data []byte) (batches []Batch) {
	for len(data) > 0 {
		first, rest, ok := Cut(data)
		if !ok {
			return nil
		}
		batches, data = append(batches, first), rest
	}
	return batches
}

// Cut takes the first of several batches that lie end to end, without checking its CRC.
func Cut(data []byte) (first Batch, rest []byte, ok bool) {
	b := Batch(data)
	if b.isCutShort() {
		return nil, data, false
	}
	return b[:b.length():b.length()], data[b.length():], true
}
