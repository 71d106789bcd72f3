package main

import (
	"bytes"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// check is what the readers found, summed over all groups.
type check struct {
	OK bool `json:"ok"`
	// Intact records came in their turn, with the right bytes.
	Intact int64 `json:"intact"`
	// Missing records had not come when a later one did, or by the end.
	Missing int64 `json:"missing"`
	// Repeated records came a second time, or after a later one.
	Repeated int64 `json:"repeated"`
	// Damaged records were never sent as they came.
	Damaged int64 `json:"damaged"`
}

func (c *check) add(other check) {
	c.Intact += other.Intact
	c.Missing += other.Missing
	c.Repeated += other.Repeated
	c.Damaged += other.Damaged
	c.OK = c.Missing+c.Repeated+c.Damaged == 0
}

func (c check) verdict() error {
	if c.OK {
		return nil
	}
	return fmt.Errorf("records did not come back as sent: %d missing, %d repeated or out of order, %d damaged",
		c.Missing, c.Repeated, c.Damaged)
}

// checker follows one group through every partition.
type checker struct {
	payload    *payload
	partitions []checkedPartition
	// passed counts the records that have come or been skipped.
	passed atomic.Int64
}

// checkedPartition has a lock because a rebalance can hand it to another member.
type checkedPartition struct {
	mutex sync.Mutex
	next  []int64 // by connection
	found check
}

func newChecker(payload *payload, partitions, connections int) *checker {
	c := &checker{payload: payload, partitions: make([]checkedPartition, partitions)}
	for i := range c.partitions {
		c.partitions[i].next = make([]int64, connections)
	}
	return c
}

// take checks records of one partition, and shows the stamp of each sound one to seen.
func (c *checker) take(partition int, records []*kgo.Record, seen func(stamp)) {
	p := &c.partitions[partition]
	p.mutex.Lock()
	defer p.mutex.Unlock()
	var passed int64
	for _, record := range records {
		if len(record.Key) != keySize {
			p.found.Damaged++
			continue
		}
		stamp := readStamp(record.Key)
		switch {
		case stamp.connection >= len(p.next), !bytes.Equal(record.Value, c.payload.value(partition, stamp)):
			p.found.Damaged++
		case stamp.sequence < p.next[stamp.connection]:
			p.found.Repeated++
		default:
			skipped := stamp.sequence - p.next[stamp.connection]
			p.next[stamp.connection] = stamp.sequence + 1
			p.found.Missing += skipped
			p.found.Intact++
			passed += skipped + 1
			seen(stamp)
		}
	}
	c.passed.Add(passed)
}

// conclude holds what came against how many each connection sent to each partition.
func (c *checker) conclude(sent func(connection, partition int) int64) (total check) {
	for i := range c.partitions {
		p := &c.partitions[i]
		p.mutex.Lock()
		total.add(p.found)
		for connection, next := range p.next {
			owed := sent(connection, i) - next
			total.add(check{Missing: max(owed, 0), Damaged: max(-owed, 0)})
		}
		p.mutex.Unlock()
	}
	return total
}
