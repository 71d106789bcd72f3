package block

const (
	// A gram is about the shortest run of bytes that is worth matching.
	gramBytes = 8
	// passageBytes is the unit in which a sample is kept or dropped.
	passageBytes = 128
)

// distil chooses the content of a dictionary, at most half of a sample. It keeps the passages
// that hold the most text that recurs and is not kept already. What occurs once is left out,
// as it would cost the most to store and is the least likely to come again.
func distil(sample []byte) (content []byte) {
	occurrences := map[uint64]int32{}
	for at := 0; at+gramBytes <= len(sample); at++ {
		occurrences[order.Uint64(sample[at:])]++
	}
	kept := make([]bool, (len(sample)-gramBytes)/passageBytes)
	room := len(kept) / 2
	for wanted := passageBytes * 3 / 4; wanted >= passageBytes/16; wanted /= 2 {
		for i := 0; i < len(kept) && room > 0; i++ {
			passage, recurring := sample[i*passageBytes:], 0
			for at := range passageBytes {
				if occurrences[order.Uint64(passage[at:])] > 1 {
					recurring++
				}
			}
			if recurring < wanted {
				continue
			}
			kept[i], room = true, room-1
			for at := range passageBytes {
				delete(occurrences, order.Uint64(passage[at:]))
			}
		}
	}
	// In their own order, neighbours join up again into longer matches.
	for i, keep := range kept {
		if keep {
			content = append(content, sample[i*passageBytes:][:passageBytes]...)
		}
	}
	return content
}
