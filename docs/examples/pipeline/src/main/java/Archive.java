import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.filesystem.rollingpolicies.OnCheckpointRollingPolicy;
import org.apache.flink.util.Collector;
import org.apache.flink.util.ParameterTool;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** Copies topics and views into files, each record exactly once: Archive FILE.properties [--NAME VALUE]... */
public class Archive {
    public static void main(String[] arguments) throws Exception {
        var settings = ParameterTool.fromPropertiesFile(arguments[0])
                .mergeWith(ParameterTool.fromArgs(Arrays.copyOfRange(arguments, 1, arguments.length)));
        var flink = StreamExecutionEnvironment.getExecutionEnvironment(settings.getConfiguration());
        for (String topic : settings.getRequired("topics").split(",")) {
            var source = KafkaSource.<String>builder()
                    .setBootstrapServers(settings.getRequired("brokers"))
                    .setTopics(topic)
                    .setGroupId("archive")
                    .setClientIdPrefix("archive-" + topic)
                    .setStartingOffsets(OffsetsInitializer.earliest())
                    .setDeserializer(new Line())
                    .build();
            var sink = FileSink.forRowFormat(new Path(settings.getRequired("output"), topic), new SimpleStringEncoder<String>())
                    .withRollingPolicy(OnCheckpointRollingPolicy.build())
                    .build();
            flink.fromSource(source, WatermarkStrategy.noWatermarks(), topic).uid("read-" + topic).sinkTo(sink).uid("write-" + topic);
        }
        flink.execute("archive");
    }

    /** Gives a record's partition, offset and value. */
    static class Line implements KafkaRecordDeserializationSchema<String> {
        @Override
        public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<String> out) {
            String value = record.value() == null ? "" : new String(record.value(), StandardCharsets.UTF_8);
            out.collect(record.partition() + " " + record.offset() + " " + value.stripTrailing());
        }

        @Override
        public TypeInformation<String> getProducedType() {
            return Types.STRING;
        }
    }
}
