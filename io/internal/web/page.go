package web

import (
	"slices"
	"strings"
)

const pageItemsDefault, pageItemsMax = 100, 1000

// paging is embedded in the request for a long list.
type paging struct {
	// Limit is the most items to give: 100 unless it is set, and at most 1000.
	Limit *int `query:"limit" json:"-"`
	// After is the next of the page before.
	After string `query:"after" json:"-"`
}

// page is part of a long list.
type page[T any] struct {
	Items []T `json:"items"`
	// Total counts the items of all pages.
	Total int `json:"total"`
	// Next is the parameter after for the following page. It is empty on the last.
	Next string `json:"next"`
}

// pageOf sorts the items by key, which must be unique. The cursor is a key and not a count, so no item
// is skipped or repeated when others come and go between pages.
func pageOf[T any](items []T, p paging, key func(T) string) (page[T], error) {
	limit, err := limitOf(p.Limit, pageItemsDefault, pageItemsMax)
	if err != nil {
		return page[T]{}, err
	}
	slices.SortFunc(items, func(a, b T) int { return strings.Compare(key(a), key(b)) })
	first, found := slices.BinarySearchFunc(items, p.After, func(item T, after string) int { return strings.Compare(key(item), after) })
	if found && p.After != "" {
		first++
	}
	end := min(first+limit, len(items))
	result := page[T]{Items: append([]T{}, items[first:end]...), Total: len(items)}
	if end < len(items) {
		result.Next = key(items[end-1])
	}
	return result, nil
}

func limitOf(asked *int, usual, most int) (int, error) {
	if asked == nil {
		return usual, nil
	}
	if *asked < 1 || *asked > most {
		return 0, badRequest("limit cannot be %d: choose from 1 to %d", *asked, most)
	}
	return *asked, nil
}
