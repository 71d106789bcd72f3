package main

import (
	"context"
	"log"

	"github.com/twmb/franz-go/pkg/kgo"
)

type franzGo target

func (f franzGo) client(options ...kgo.Opt) *kgo.Client {
	return must(kgo.NewClient(append(options, kgo.SeedBrokers(f.brokers...), kgo.ClientID(f.id))...))
}

func (f franzGo) produce(codec string) {
	codecs := map[string]kgo.CompressionCodec{
		"gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}
	// By default it would hide a refusal of its sequence numbers, and carry on under a new epoch.
	client := f.client(kgo.ProducerBatchCompression(codecs[codec]), kgo.StopProducerOnDataLossDetected())
	for key, value := range input() {
		client.Produce(context.Background(), &kgo.Record{Topic: f.topic, Key: key, Value: value}, func(_ *kgo.Record, err error) { check(err) })
	}
	check(client.Flush(context.Background()))
}

func (f franzGo) join(group string) {
	f.consume(kgo.ConsumeTopics(f.topic), kgo.ConsumerGroup(group), kgo.AutoCommitInterval(commitInterval))
}

func (f franzGo) read(partition int) {
	f.consume(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{f.topic: {int32(partition): kgo.NewOffset().AtStart()}}))
}

func (f franzGo) consume(options ...kgo.Opt) {
	for client := f.client(options...); ; {
		fetches := client.PollFetches(context.Background())
		fetches.EachError(func(_ string, _ int32, err error) { log.Print(err) })
		fetches.EachRecord(func(record *kgo.Record) { show(int(record.Partition), record.Offset, record.Value) })
	}
}
