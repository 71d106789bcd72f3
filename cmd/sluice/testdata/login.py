"""Sends a record and reads it back in a group: login.py LIBRARY TOPIC SETTINGS_AS_JSON"""

import json
import sys

library, topic, settings = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])

if library == "librdkafka":
    from confluent_kafka import Consumer, Producer

    producer = Producer(settings)
    producer.produce(topic, b"hello")
    assert producer.flush(60) == 0
    consumer = Consumer(settings | {"group.id": topic, "auto.offset.reset": "earliest"})
    consumer.subscribe([topic])
    print(consumer.poll(60).value().decode())
else:
    from kafka import KafkaConsumer, KafkaProducer

    producer = KafkaProducer(**settings)
    producer.send(topic, b"hello").get(60)
    producer.close()
    consumer = KafkaConsumer(topic, group_id=topic, auto_offset_reset="earliest", **settings)
    print(next(consumer).value.decode())
consumer.close()
