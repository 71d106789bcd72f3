// Package conformance has only tests. They send one script of raw requests to Sluice and to Apache
// Kafka, and compare the replies field by field.
//
// testdata/kafka holds what Kafka answered, so a plain run needs only Go. testdata/differences.txt
// holds every field in which Sluice differs, under the name that docs/compatibility.md explains.
//
//	go test ./cmd/internal/conformance                  # Sluice against the recording
//	go test ./cmd/internal/conformance -kafka           # and the recording against a live Kafka
//	go test ./cmd/internal/conformance -kafka -update   # record again, after a change to the script
package conformance
