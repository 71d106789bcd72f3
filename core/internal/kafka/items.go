package kafka

// repeated is the set of keys that more than one of the items has.
func repeated[T any, K comparable](items []T, keyOf func(T) K) map[K]bool {
	again := make(map[K]bool, len(items))
	for _, item := range items {
		_, again[keyOf(item)] = again[keyOf(item)]
	}
	return again
}

// distinct keeps the first item with each key, so that a small request cannot buy a large reply.
func distinct[T any, K comparable](items []T, keyOf func(T) K) (kept []T) {
	seen := make(map[K]bool, len(items))
	for _, item := range items {
		if key := keyOf(item); !seen[key] {
			seen[key], kept = true, append(kept, item)
		}
	}
	return kept
}

// once is for a request that refuses what it names twice: it is answered once, and again tells which.
func once[T any, K comparable](items []T, keyOf func(T) K) (kept []T, again map[K]bool) {
	return distinct(items, keyOf), repeated(items, keyOf)
}

func distinctGroups(ids []string) []string {
	return distinct(ids, func(id string) string { return id })
}

// gather starts on every item at once, and gives the answers in the items' order when all are in.
func gather[Item, Answer any](items []Item, start func(Item, func(Answer)), done func([]Answer)) {
	answers, missing := make([]Answer, len(items)), len(items)
	if missing == 0 {
		done(answers)
	}
	for i, item := range items {
		start(item, func(answer Answer) {
			answers[i] = answer
			if missing--; missing == 0 {
				done(answers)
			}
		})
	}
}
