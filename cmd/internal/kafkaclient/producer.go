package kafkaclient

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Acks is the flag for what a producer waits for.
type Acks string

// The values of Acks.
const (
	AcksAll    Acks = "all"
	AcksLeader Acks = "1"
	AcksNone   Acks = "0"
)

// Set parses a flag.
func (a *Acks) Set(text string) error {
	switch acks := Acks(text); acks {
	case AcksAll, "-1":
		*a = AcksAll
	case AcksLeader, AcksNone:
		*a = acks
	default:
		return errors.New("write all, 1 or 0")
	}
	return nil
}

func (a Acks) String() string { return string(a) }

// Type names the flag's values in help texts.
func (Acks) Type() string { return "all|1|0" }

// Options configures a producer. Kafka allows idempotence only with acks=all.
func (a Acks) Options() []kgo.Opt {
	switch a {
	case AcksLeader:
		return []kgo.Opt{kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite()}
	case AcksNone:
		return []kgo.Opt{kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite()}
	}
	return []kgo.Opt{kgo.RequiredAcks(kgo.AllISRAcks())}
}

// Codec is the flag for a producer's compression.
type Codec string

var codecs = map[Codec]kgo.CompressionCodec{
	"none":   kgo.NoCompression(),
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"lz4":    kgo.Lz4Compression(),
	"zstd":   kgo.ZstdCompression(),
}

// Set parses a flag.
func (c *Codec) Set(text string) error {
	if _, known := codecs[Codec(text)]; !known {
		return errors.New("write none, gzip, snappy, lz4 or zstd")
	}
	*c = Codec(text)
	return nil
}

func (c Codec) String() string { return string(c) }

// Type names the flag's value in help texts.
func (Codec) Type() string { return "codec" }

// Option configures a producer.
func (c Codec) Option() kgo.Opt { return kgo.ProducerBatchCompression(codecs[c]) }
