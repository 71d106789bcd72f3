import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Does with Kafka's own client what main.go does. The first argument is the group protocol. */
public class Reader {
    public static void main(String[] arguments) {
        Map<String, Object> config = new HashMap<>(Map.of("bootstrap.servers", arguments[1], "auto.offset.reset", "earliest"));
        String topic = arguments[2];
        boolean grouped = arguments.length > 4;
        if (grouped) {
            config.putAll(Map.of("group.id", arguments[4], "group.protocol", arguments[0]));
        }
        var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer());
        if (grouped) {
            consumer.subscribe(List.of(topic));
        } else {
            consumer.assign(IntStream.range(0, Integer.parseInt(arguments[3])).mapToObj(i -> new TopicPartition(topic, i)).toList());
        }
        while (true) {
            for (var record : consumer.poll(Duration.ofSeconds(1))) {
                System.out.println(record.partition() + " " + record.offset() + " " + record.value());
            }
        }
    }
}
