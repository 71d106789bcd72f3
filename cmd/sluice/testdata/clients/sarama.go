package main

import (
	"context"
	"log"
	"time"

	"github.com/IBM/sarama"
)

type saramaGo target

func (s saramaGo) config() *sarama.Config {
	config := sarama.NewConfig()
	config.ClientID = s.id
	config.Consumer.Offsets.Initial, config.Consumer.Return.Errors = sarama.OffsetOldest, true
	config.Consumer.Offsets.AutoCommit.Interval = commitInterval
	return config
}

func (s saramaGo) produce(codec string) {
	config := s.config()
	check(config.Producer.Compression.UnmarshalText([]byte(codec)))
	config.Producer.Idempotent, config.Producer.RequiredAcks, config.Net.MaxOpenRequests = true, sarama.WaitForAll, 1
	config.Producer.Retry.Max, config.Producer.Return.Successes = retriesMax, true
	producer := must(sarama.NewSyncProducer(s.brokers, config))
	for key, value := range input() {
		_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: s.topic, Key: sarama.ByteEncoder(key), Value: sarama.ByteEncoder(value)})
		check(err)
	}
}

func (s saramaGo) join(name string) {
	group := must(sarama.NewConsumerGroup(s.brokers, name, s.config()))
	go report(group.Errors())
	for ; ; time.Sleep(retryPause) {
		if err := group.Consume(context.Background(), []string{s.topic}, member{}); err != nil {
			log.Print(err)
		}
	}
}

func (s saramaGo) read(partition int) {
	reader := must(must(sarama.NewConsumer(s.brokers, s.config())).ConsumePartition(s.topic, int32(partition), sarama.OffsetOldest))
	go report(reader.Errors())
	for message := range reader.Messages() {
		show(partition, message.Offset, message.Value)
	}
}

func report[E error](failures <-chan E) {
	for err := range failures {
		log.Print(err)
	}
}

type member struct{}

func (member) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (member) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (member) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		show(int(message.Partition), message.Offset, message.Value)
		session.MarkMessage(message, "")
	}
	return nil
}
