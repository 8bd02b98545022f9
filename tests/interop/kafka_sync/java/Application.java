import java.time.Duration;
import java.util.*;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.serialization.*;

/** An application that moves. Its arguments are an address, a topic, a verb, and the verb's own. */
public final class Application {
    public static void main(String[] arguments) throws Exception {
        var settings = new HashMap<String, Object>(Map.of("bootstrap.servers", arguments[0]));
        if (arguments[2].equals("produce")) {
            produce(settings, arguments[1]);
            return;
        }
        settings.put("group.id", arguments[3]);
        settings.put("group.protocol", arguments[4]);
        settings.put("auto.offset.reset", arguments[5]);
        consume(settings, arguments[1], Integer.parseInt(arguments[6]));
    }

    /** Sends a record to each partition, and prints its offset or the reason for its refusal. */
    private static void produce(Map<String, Object> settings, String topic) throws Exception {
        var text = new StringSerializer();
        try (var producer = new KafkaProducer<>(settings, text, text)) {
            int partitions = producer.partitionsFor(topic).size();
            for (int partition = 0; partition < partitions; partition++) {
                var record = new ProducerRecord<>(topic, partition, "key", "from Java");
                try {
                    System.out.println(producer.send(record).get().offset());
                } catch (ExecutionException refusal) {
                    System.out.println(refusal.getCause());
                }
            }
        }
    }

    /** Prints the partition and offset of this many records, and then commits. */
    private static void consume(Map<String, Object> settings, String topic, int count) {
        settings.put("isolation.level", "read_committed");
        settings.put("max.poll.records", 1);
        var bytes = new ByteArrayDeserializer();
        try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
            consumer.subscribe(List.of(topic));
            while (count > 0) {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    System.out.println(record.partition() + " " + record.offset());
                    count--;
                }
            }
            consumer.commitSync();
        }
    }
}
