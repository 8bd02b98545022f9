import static org.apache.kafka.clients.admin.AlterConfigOp.OpType.SET;

import java.time.Duration;
import java.util.*;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.function.BooleanSupplier;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.*;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.*;
import org.apache.kafka.common.serialization.*;

/** Drives kafka-clients against the server at the first argument, and names each part that passes. */
public final class Clients {
    private static final Duration POLL = Duration.ofMillis(50);
    private static final Duration PATIENCE = Duration.ofSeconds(120);
    private static final long SOME_TIME = 1_700_000_000_000L;

    private final Map<String, Object> address;
    private final Admin admin;

    private Clients(String bootstrap) {
        address = Map.of("bootstrap.servers", bootstrap);
        admin = Admin.create(address);
    }

    public static void main(String[] arguments) throws Exception {
        var clients = new Clients(arguments[0]);
        for (String part : Arrays.copyOfRange(arguments, 1, arguments.length)) {
            Clients.class.getDeclaredMethod(part).invoke(clients);
            System.out.println(part);
        }
        clients.admin.close();
    }

    void produce() throws Exception {
        var partition = createTopic("produce", 1).get(0);
        var sent = new ArrayList<String>();
        for (String codec : List.of("none", "gzip", "snappy", "lz4", "zstd")) {
            Future<RecordMetadata> last = null;
            try (var producer = producer("compression.type", codec)) {
                // Enough for several batches to be in flight at once.
                for (int i = 0; i < 2000; i++) {
                    sent.add(codec.repeat(20) + i);
                    var record = new ProducerRecord<>("produce", codec, sent.get(sent.size() - 1));
                    record.headers().add("empty", null);
                    last = producer.send(record);
                }
            }
            equal(last.get().offset(), sent.size() - 1L);
        }
        try (var consumer = consumer("produce")) {
            consumer.assign(List.of(partition));
            var records = read(consumer, sent.size());
            equal(values(records), sent);
            equal(records.get(0).key(), "none");
            equal(records.get(0).headers().lastHeader("empty").value(), null);
        }
    }

    void resume() throws Exception {
        var partition = createTopic("resume", 1).get(0);
        send(partition, "a", "b", "c");
        try (var consumer = member("resume")) {
            read(consumer, 3);
        }
        send(partition, "d");
        try (var consumer = member("resume")) {
            equal(values(read(consumer, 1)), List.of("d"));
            consumer.commitSync(Map.of(partition, new OffsetAndMetadata(4, "a note")));
            equal(consumer.committed(Set.of(partition)).get(partition).metadata(), "a note");
        }
    }

    void rebalance() throws Exception {
        var partitions = createTopic("rebalance", 2);
        partitions.forEach(partition -> send(partition, "old"));
        try (var first = member("rebalance")) {
            read(first, 2);
            try (var second = member("rebalance")) {
                await(() -> {
                    equal(first.poll(POLL).count() + second.poll(POLL).count(), 0);
                    return first.assignment().size() == 1 && second.assignment().size() == 1;
                });
                partitions.forEach(partition -> send(partition, "shared"));
                equal(values(read(first, 1)), List.of("shared"));
                equal(values(read(second, 1)), List.of("shared"));
            }
            partitions.forEach(partition -> send(partition, "alone"));
            equal(values(read(first, 2)), List.of("alone", "alone"));
        }
    }

    void seek() throws Exception {
        var partition = createTopic("seek", 1).get(0);
        send(partition, "a", "b", "c", "d");
        try (var consumer = consumer("seek")) {
            consumer.assign(List.of(partition));
            var found = consumer.offsetsForTimes(Map.of(partition, SOME_TIME + 1001)).get(partition);
            equal(found.timestamp(), SOME_TIME + 2000);
            consumer.seek(partition, found.offset());
            equal(values(read(consumer, 2)), List.of("c", "d"));
            equal(consumer.offsetsForTimes(Map.of(partition, SOME_TIME + 3001)).get(partition), null);
        }
    }

    void topics() throws Exception {
        var names = List.of("orders");
        var orders = new NewTopic("orders", 2, (short) 1).configs(Map.of("retention.ms", "3600000"));
        var resource = new ConfigResource(ConfigResource.Type.TOPIC, "orders");
        var longer = new AlterConfigOp(new ConfigEntry("retention.ms", "7200000"), SET);

        var created = admin.createTopics(List.of(orders));
        equal(created.config("orders").get().get("retention.ms").value(), "3600000");
        fails(admin.createTopics(List.of(orders)).all(), TopicExistsException.class);
        admin.createPartitions(Map.of("orders", NewPartitions.increaseTo(3))).all().get();
        admin.incrementalAlterConfigs(Map.of(resource, List.of(longer))).all().get();

        equal(admin.describeTopics(names).allTopicNames().get().get("orders").partitions().size(), 3);
        var configs = admin.describeConfigs(List.of(resource)).all().get().get(resource);
        equal(configs.get("retention.ms").value(), "7200000");
        equal(admin.describeCluster().nodes().get().size(), 1);

        admin.deleteTopics(names).all().get();
        fails(admin.describeTopics(names).allTopicNames(), UnknownTopicOrPartitionException.class);
    }

    void groups() throws Exception {
        var names = List.of("groups");
        var partition = createTopic("groups", 1).get(0);
        send(partition, "a", "b", "c");
        try (var consumer = member("groups")) {
            read(consumer, 3);
            var group = admin.describeConsumerGroups(names).all().get().get("groups");
            equal(group.groupState(), GroupState.STABLE);
            equal(group.members().iterator().next().assignment().topicPartitions(), Set.of(partition));
            fails(admin.deleteConsumerGroups(names).all(), GroupNotEmptyException.class);
        }
        var offsets = admin.listConsumerGroupOffsets("groups").partitionsToOffsetAndMetadata().get();
        equal(offsets.get(partition).offset(), 3L);

        admin.deleteConsumerGroupOffsets("groups", Set.of(partition)).all().get();
        admin.deleteRecords(Map.of(partition, RecordsToDelete.beforeOffset(2))).all().get();
        try (var consumer = member("groups")) {
            equal(values(read(consumer, 1)), List.of("c"));
        }
        admin.deleteConsumerGroups(names).all().get();
        equal(admin.listGroups().all().get().stream().anyMatch(g -> names.contains(g.groupId())), false);
    }

    void transactions() {
        try (var producer = producer("transactional.id", "once")) {
            producer.initTransactions();
            throw new AssertionError("transactions were not refused");
        } catch (KafkaException refusal) {
            var cause = Objects.requireNonNullElse(refusal.getCause(), refusal);
            equal(cause.getClass(), TransactionalIdAuthorizationException.class);
        }
    }

    private List<TopicPartition> createTopic(String name, int count) throws Exception {
        admin.createTopics(List.of(new NewTopic(name, Optional.of(count), Optional.empty()))).all().get();
        var partitions = new ArrayList<TopicPartition>();
        while (partitions.size() < count)
            partitions.add(new TopicPartition(name, partitions.size()));
        return partitions;
    }

    private Producer<String, String> producer(String setting, String value) {
        var settings = new HashMap<>(address);
        settings.put(setting, value);
        return new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
    }

    /** The records' times are a second apart. */
    private void send(TopicPartition to, String... values) {
        try (var producer = producer("client.id", "sender")) {
            for (int i = 0; i < values.length; i++) {
                long time = SOME_TIME + 1000L * i;
                producer.send(new ProducerRecord<>(to.topic(), to.partition(), time, null, values[i]));
            }
        }
    }

    private Consumer<String, String> consumer(String group) {
        var settings = new HashMap<>(address);
        settings.putAll(Map.of("group.id", group, "auto.offset.reset", "earliest"));
        return new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    }

    /** Of the group that is named after the topic. */
    private Consumer<String, String> member(String topic) {
        var consumer = consumer(topic);
        consumer.subscribe(List.of(topic));
        return consumer;
    }

    private static List<ConsumerRecord<String, String>> read(Consumer<String, String> from, int count) {
        var records = new ArrayList<ConsumerRecord<String, String>>();
        await(() -> {
            from.poll(POLL).forEach(records::add);
            return records.size() >= count;
        });
        return records;
    }

    private static List<String> values(List<ConsumerRecord<String, String>> records) {
        return records.stream().map(ConsumerRecord::value).toList();
    }

    private static void await(BooleanSupplier isDone) {
        long began = System.nanoTime();
        while (!isDone.getAsBoolean())
            if (System.nanoTime() - began > PATIENCE.toNanos())
                throw new AssertionError("gave up waiting");
    }

    private static void equal(Object got, Object wanted) {
        if (!Objects.equals(got, wanted))
            throw new AssertionError("got " + got + ", wanted " + wanted);
    }

    private static void fails(Future<?> call, Class<?> wanted) throws InterruptedException {
        try {
            call.get();
            throw new AssertionError("got no " + wanted);
        } catch (ExecutionException failure) {
            equal(failure.getCause().getClass(), wanted);
        }
    }
}
