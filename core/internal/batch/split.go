package batch

// Split cuts batches that lie one after another apart. It gives none unless they fill data exactly.
func Split(data []byte) (batches []Batch) {
	for len(data) >= HeaderBytes {
		length := Batch(data).length()
		if length < HeaderBytes || length > int64(len(data)) {
			return nil
		}
		batches, data = append(batches, data[:length:length]), data[length:]
	}
	if len(data) > 0 {
		return nil
	}
	return batches
}
