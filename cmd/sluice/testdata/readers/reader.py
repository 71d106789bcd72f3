"""Does with confluent-kafka or kafka-python what main.go does."""
import logging
import sys

client, brokers, topic, partitions, *group = sys.argv[1:]
logging.basicConfig(level=logging.ERROR)

if client == "kafka-python":
    from kafka import KafkaConsumer, TopicPartition

    consumer = KafkaConsumer(bootstrap_servers=brokers, group_id=group[0] if group else None, auto_offset_reset="earliest")
    if group:
        consumer.subscribe([topic])
    else:
        consumer.assign([TopicPartition(topic, index) for index in range(int(partitions))])
    for message in consumer:
        print(message.partition, message.offset, message.value.decode(), flush=True)
else:
    from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

    consumer = Consumer({"bootstrap.servers": brokers, "group.id": group[0] if group else "unused", "check.crcs": True,
                         "enable.auto.commit": bool(group), "auto.offset.reset": "earliest"})
    if group:
        consumer.subscribe([topic])
    else:
        consumer.assign([TopicPartition(topic, index, OFFSET_BEGINNING) for index in range(int(partitions))])
    while True:
        message = consumer.poll()
        if message.error():
            sys.exit(str(message.error()))
        print(message.partition(), message.offset(), message.value().decode(), flush=True)
