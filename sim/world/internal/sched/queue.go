package sched

import "time"

type event struct {
	at    time.Duration
	order uint64
	scope *Scope
	fire  func()
}

func (e *event) before(other *event) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

// queue is a binary heap of values. container/heap would allocate for every event.
type queue []event

func (q *queue) push(added event) {
	*q = append(*q, added)
	heap := *q
	hole := len(heap) - 1
	for hole > 0 && added.before(&heap[(hole-1)/2]) {
		heap[hole] = heap[(hole-1)/2]
		hole = (hole - 1) / 2
	}
	heap[hole] = added
}

func (q *queue) pop() event {
	heap := *q
	size := len(heap) - 1
	first, last := heap[0], heap[size]
	hole := 0
	for child := 1; child < size; child = 2*hole + 1 {
		if child+1 < size && heap[child+1].before(&heap[child]) {
			child++
		}
		if !heap[child].before(&last) {
			break
		}
		heap[hole], hole = heap[child], child
	}
	heap[hole] = last
	heap[size] = event{}
	*q = heap[:size]
	return first
}
