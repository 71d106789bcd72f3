// Package group coordinates consumer groups and keeps their offsets. It speaks Kafka's classic
// protocol, in which a member assigns, and the consumer protocol, in which the coordinator does.
//
// A group belongs to one of meta.GroupPartitions internal partitions: the CRC-32 (IEEE) of its
// id, modulo their number. The broker that owns the partition is the group's coordinator.
//
// # Promises
//
//   - A commit is acknowledged, and can be fetched, only once it is synced. A fetch waits for
//     the commits that were accepted before it.
//   - No member learns of a generation or an assignment before it is synced. So a group never
//     uses a generation twice, and a restart of the broker causes no rebalance.
//   - Offsets expire after seven days without use. Those days are counted on the partition's
//     own clock, which advances only while a coordinator runs it: neither a step of the
//     calendar nor a long outage can expire anything.
//   - A partition moves through a copy in the tier. One that reopens without its owner may rewind
//     commits, so in a cluster those that a rewind must not undo wait for that copy.
//   - Under the consumer protocol no partition has two owners. A member owns one from being told so
//     until it reports that it has given it up, or for a session after its last heartbeat that was
//     answered. Every assignment waits for the copy, a coordinator answers only while it has a
//     lease, and the next one gives each member a whole session.
//
// # Formats
//
// Fields are encoded by package wire, and a list follows its length. Times are milliseconds.
//
//	record:     | version | kind | partition | clock | group id | body |
//	  1 tick:     no group id and no body; it only saves the clock
//	  2 commit:   list of | key | offset | leader epoch | metadata | clock | retention |
//	  3 forget:   list of | key |
//	  4 delete:   no body
//	  5 roster:   | state | generation | protocol type | protocol | leader id | list of member | forced |
//	  6 adopt:    no group id; | epoch | partition snapshot, or nothing |, which replaces the partition
//	  7 consumers: | epoch | forced | list of subscriber |
//	key:        | topic id:16 | index |, ascending within a list
//	member:     | id | instance id | principal | client id | host | session timeout | rebalance timeout |
//	            | list of (protocol name, metadata) | assignment |
//	subscriber: | id | instance id | principal | client id | host | rack | assignor | pattern |
//	            | list of topic name | rebalance timeout | epoch | previous epoch | away |
//	            | assigned | revoking | target |, each a list of (topic id:16, list of index)
//	snapshot:   | version | list of partition snapshot |
//	partition snapshot: | version | list of the records that rebuild the partition |
//
// No record depends on an earlier one, so losing one costs only what it said. A roster is the
// whole membership of a classic group, and consumers that of the other kind; either replaces both.
// Forced is the last rebalance made at an operator's request. Offsets of a deleted topic are
// dropped without a record, since the master remembers the deletion.
package group
