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
