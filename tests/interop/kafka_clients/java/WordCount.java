import java.util.List;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.CloseOptions;
import org.apache.kafka.streams.CloseOptions.GroupMembershipOperation;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.*;

/**
 * Counts the words of the topic "lines" into the topic "counts", until its standard input ends.
 * The arguments are the bootstrap address and the directory for its local state.
 */
public final class WordCount {
    public static void main(String[] arguments) throws Exception {
        var settings = new Properties();
        settings.put("application.id", "words");
        settings.put("bootstrap.servers", arguments[0]);
        settings.put("state.dir", arguments[1]);
        // By default a count would be held back for 30 seconds.
        settings.put("commit.interval.ms", 200);
        settings.put("repartition.purge.interval.ms", 200);

        var text = Serdes.String();
        var builder = new StreamsBuilder();
        builder.stream("lines", Consumed.with(text, text))
            .flatMapValues(line -> List.of(line.split(" ")))
            .groupBy((key, word) -> word, Grouped.with("by-word", text, text))
            .count(Materialized.as("totals"))
            .toStream()
            .mapValues(count -> count.toString())
            .to("counts", Produced.with(text, text));

        try (var streams = new KafkaStreams(builder.build(), settings)) {
            streams.setStateListener((state, before) -> {
                if (state == KafkaStreams.State.ERROR)
                    Runtime.getRuntime().halt(1);
            });
            streams.start();
            System.in.readAllBytes();
            // Otherwise the next run would wait for this one's session to time out.
            streams.close(CloseOptions.groupMembershipOperation(GroupMembershipOperation.LEAVE_GROUP));
        }
    }
}
