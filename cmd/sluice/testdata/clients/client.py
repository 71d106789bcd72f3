"""Does with confluent-kafka or kafka-python what main.go does, and leaves its group on SIGTERM.

After the arguments of main.go come settings, as NAME=VALUE in the library's own terms.
"""

import logging
import os
import signal
import sys

library, role, brokers, topic, detail, *pairs = sys.argv[1:]
settings = dict(pair.split("=", 1) for pair in pairs)
logging.basicConfig(level=logging.ERROR)
stopped = []


def records():
    for line in sys.stdin.buffer:
        yield line.rstrip(b"\n").split(b"\t", 1)


def check(error):
    if error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)  # A callback may run on a thread of the library's.


def show(partition, offset, value):
    sys.stdout.write(f"{partition} {offset} {value.decode()}\n")
    sys.stdout.flush()


def produce_confluent():
    from confluent_kafka import Producer

    producer = Producer({"bootstrap.servers": brokers, "compression.type": detail, "enable.idempotence": True} | settings)
    for key, value in records():
        producer.produce(topic, value, key, on_delivery=lambda error, _: check(error))
        producer.poll(0)
    producer.flush()


def consume_confluent():
    from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

    consumer = Consumer({"bootstrap.servers": brokers, "group.id": detail, "enable.auto.commit": role == "join",
                         "auto.commit.interval.ms": 200, "auto.offset.reset": "earliest", "check.crcs": True} | settings)
    if role == "join":
        consumer.subscribe([topic])
    else:
        consumer.assign([TopicPartition(topic, int(detail), OFFSET_BEGINNING)])
    while not stopped:
        message = consumer.poll(0.2)
        if message is None:
            continue
        check(message.error())
        show(message.partition(), message.offset(), message.value())
    consumer.close()


def produce_kafka_python():
    from kafka import KafkaProducer

    producer = KafkaProducer(bootstrap_servers=brokers, compression_type=detail, **settings)
    for key, value in records():
        producer.send(topic, value, key).add_errback(check)
    producer.close()


def consume_kafka_python():
    from kafka import KafkaConsumer, TopicPartition
    from kafka.errors import KafkaConnectionError

    consumer = KafkaConsumer(bootstrap_servers=brokers, group_id=detail if role == "join" else None,
                             auto_commit_interval_ms=200, auto_offset_reset="earliest", **settings)
    if role == "join":
        consumer.subscribe([topic])
    else:
        consumer.assign([TopicPartition(topic, int(detail))])
    while not stopped:
        try:
            polled = consumer.poll(timeout_ms=200)
        except KafkaConnectionError as error:  # It can let this out while the broker is away.
            print(error, file=sys.stderr, flush=True)
            continue
        for messages in polled.values():
            for message in messages:
                show(message.partition, message.offset, message.value)
    consumer.close()


produce, consume = {
    "confluent-kafka": (produce_confluent, consume_confluent),
    "kafka-python": (produce_kafka_python, consume_kafka_python),
}[library]
if role == "produce":
    produce()
else:
    signal.signal(signal.SIGTERM, lambda *_: stopped.append(True))
    consume()
