// Command readers reads a topic from its start with sarama or kafka-go, and prints each record's
// partition, offset and value until it is killed. It is a module of its own, so that Sluice
// depends on neither.
//
//	readers sarama|kafka-go HOST:PORT TOPIC PARTITIONS [GROUP]
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/IBM/sarama"
	"github.com/segmentio/kafka-go"
)

func main() {
	client, brokers, topic, group := os.Args[1], os.Args[2:3], os.Args[3], ""
	partitions, err := strconv.Atoi(os.Args[4])
	check(err)
	if len(os.Args) > 5 {
		group, partitions = os.Args[5], 1
	}
	for partition := range partitions {
		switch {
		case client == "kafka-go":
			go readKafkaGo(kafka.ReaderConfig{Brokers: brokers, Topic: topic, GroupID: group, Partition: partition})
		case group == "":
			go readSarama(brokers, topic, int32(partition))
		default:
			go readSaramaGroup(brokers, topic, group)
		}
	}
	select {}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func readKafkaGo(config kafka.ReaderConfig) {
	// This client can go wrong where a wait ends. It asks for a second less, as with its default of ten.
	config.MaxWait, config.ErrorLogger = 2500*time.Millisecond, kafka.LoggerFunc(log.Printf)
	for reader := kafka.NewReader(config); ; {
		message, err := reader.ReadMessage(context.Background())
		check(err)
		fmt.Println(message.Partition, message.Offset, string(message.Value))
	}
}

func saramaConfig() *sarama.Config {
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial, config.Consumer.Return.Errors = sarama.OffsetOldest, true
	return config
}

func readSarama(brokers []string, topic string, partition int32) {
	consumer, err := sarama.NewConsumer(brokers, saramaConfig())
	check(err)
	reader, err := consumer.ConsumePartition(topic, partition, sarama.OffsetOldest)
	check(err)
	go func() { log.Fatal(<-reader.Errors()) }()
	for message := range reader.Messages() {
		fmt.Println(message.Partition, message.Offset, string(message.Value))
	}
}

func readSaramaGroup(brokers []string, topic, name string) {
	group, err := sarama.NewConsumerGroup(brokers, name, saramaConfig())
	check(err)
	go func() { log.Fatal(<-group.Errors()) }()
	for {
		check(group.Consume(context.Background(), []string{topic}, member{}))
	}
}

type member struct{}

func (member) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (member) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (member) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		fmt.Println(message.Partition, message.Offset, string(message.Value))
		session.MarkMessage(message, "")
	}
	return nil
}
