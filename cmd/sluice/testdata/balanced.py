"""A librdkafka member of a group that the broker balances: balanced.py BROKERS GROUP TOPIC.

It prints each record that it reads, and leaves the group when it is interrupted.
"""

import signal
import sys

from confluent_kafka import Consumer

brokers, group, topic = sys.argv[1:]
interrupted = []
signal.signal(signal.SIGINT, lambda *_: interrupted.append(True))
consumer = Consumer({
    "bootstrap.servers": brokers,
    "group.id": group,
    "group.protocol": "consumer",
    "auto.offset.reset": "earliest",
    "fetch.wait.max.ms": 50,
})
consumer.subscribe([topic])
while not interrupted:
    record = consumer.poll(0.1)
    if record is not None and record.error():
        sys.exit(str(record.error()))
    if record is not None:
        print(record.value().decode(), flush=True)
consumer.close()
