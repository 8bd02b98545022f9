import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Sends at a fixed rate to an empty topic, and prints each record's microseconds from when it was
 * due until it was read. Kafka's own latency tool waits for each record before it sends the next,
 * which hides a stall.
 *
 * <p>Arguments: the server, the topic, a record's size, records a second, and their number.
 */
public final class Tail {
    private static final long PATIENCE_NS = Duration.ofMinutes(1).toNanos();

    public static void main(String[] arguments) throws Exception {
        String topic = arguments[1];
        int size = Integer.parseInt(arguments[2]);
        long intervalNs = 1_000_000_000L / Integer.parseInt(arguments[3]);
        int count = Integer.parseInt(arguments[4]);
        Map<String, Object> reading = Map.of("bootstrap.servers", arguments[0]);
        Map<String, Object> sending = Map.of("bootstrap.servers", arguments[0], "linger.ms", 0);
        var in = new ByteArrayDeserializer();
        var out = new ByteArraySerializer();
        try (var consumer = new KafkaConsumer<>(reading, in, in);
             var producer = new KafkaProducer<>(sending, out, out)) {
            var partition = new TopicPartition(topic, 0);
            consumer.assign(List.of(partition));
            consumer.seek(partition, 0);
            // The first record is not timed: both clients connect for it.
            producer.send(new ProducerRecord<>(topic, 0, null, new byte[size])).get();
            if (consumer.poll(Duration.ofNanos(PATIENCE_NS)).count() != 1) {
                throw new IllegalStateException("the first record did not come alone");
            }

            long startNs = System.nanoTime();
            var sender = new Thread(() -> {
                for (int i = 0; i < count; i++) {
                    while (System.nanoTime() < startNs + i * intervalNs) {
                        LockSupport.parkNanos(startNs + i * intervalNs - System.nanoTime());
                    }
                    byte[] value = ByteBuffer.allocate(size).putInt(i).array();
                    producer.send(new ProducerRecord<>(topic, 0, null, value));
                }
            });
            sender.start();
            var latencies = new StringJoiner(" ");
            for (int next = 0; next < count;) {
                var records = consumer.poll(Duration.ofNanos(PATIENCE_NS));
                long nowNs = System.nanoTime();
                if (records.isEmpty()) {
                    throw new IllegalStateException("record " + next + " did not come");
                }
                for (var record : records) {
                    if (ByteBuffer.wrap(record.value()).getInt() != next) {
                        throw new IllegalStateException("record " + next + " is not what was sent");
                    }
                    latencies.add(Long.toString((nowNs - startNs - next++ * intervalNs) / 1000));
                }
            }
            sender.join();
            System.out.println(latencies);
        }
    }
}
