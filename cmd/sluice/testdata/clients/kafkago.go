package main

import (
	"context"
	"log"
	"time"

	"github.com/segmentio/kafka-go"
)

type kafkaGo target

func (k kafkaGo) produce(codec string) {
	writer := &kafka.Writer{Addr: kafka.TCP(k.brokers...), Topic: k.topic, Balancer: &kafka.Hash{}, RequiredAcks: kafka.RequireAll,
		BatchSize: 1, MaxAttempts: retriesMax}
	check(writer.Compression.UnmarshalText([]byte(codec)))
	for key, value := range input() {
		check(writer.WriteMessages(context.Background(), kafka.Message{Key: key, Value: value}))
	}
}

func (k kafkaGo) join(group string) {
	k.consume(kafka.ReaderConfig{GroupID: group, CommitInterval: commitInterval})
}

func (k kafkaGo) read(partition int) { k.consume(kafka.ReaderConfig{Partition: partition}) }

func (k kafkaGo) consume(config kafka.ReaderConfig) {
	config.Brokers, config.Topic, config.Dialer = k.brokers, k.topic, &kafka.Dialer{ClientID: k.id}
	// This client can go wrong where a wait ends. It asks for a second less, as with its default of ten.
	config.MaxWait, config.ErrorLogger = 2500*time.Millisecond, kafka.LoggerFunc(log.Printf)
	for reader := kafka.NewReader(config); ; {
		if message, err := reader.ReadMessage(context.Background()); err != nil {
			log.Print(err)
		} else {
			show(message.Partition, message.Offset, message.Value)
		}
	}
}
