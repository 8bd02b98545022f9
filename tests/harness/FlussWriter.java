import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.LongStream;
import org.apache.fluss.client.Connection;
import org.apache.fluss.client.ConnectionFactory;
import org.apache.fluss.client.admin.Admin;
import org.apache.fluss.client.admin.OffsetSpec;
import org.apache.fluss.client.table.Table;
import org.apache.fluss.client.table.writer.*;
import org.apache.fluss.cluster.ServerType;
import org.apache.fluss.config.Configuration;
import org.apache.fluss.metadata.*;
import org.apache.fluss.row.*;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.fluss.types.*;

/**
 * Carries out one JSON command a line on tables of the database `fluss`, and answers each.
 *
 * <p>A row is a list. Floats and decimals are text, bytes are base64, a timestamp is [milliseconds,
 * nanoseconds], and a map is a list of [key, value].
 */
public class FlussWriter {
    static final ObjectMapper JSON = new ObjectMapper();

    public static void main(String[] arguments) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            Map<String, Object> reply = new HashMap<>();
            JsonNode request = JSON.readTree(line);
            // A connection would remember a table that has since been changed or dropped.
            Connection connection = null;
            try {
                connection = connect(arguments[0], request);
                reply.put("result", runInTime(connection, request));
            } catch (Exception error) {
                var trace = new StringWriter();
                error.printStackTrace(new PrintWriter(trace));
                reply.put("error", trace.toString());
            }
            System.out.println(JSON.writeValueAsString(reply));
            closeLater(connection);
        }
        System.exit(0);
    }

    static Connection connect(String bootstrap, JsonNode request) {
        var config = new Configuration();
        config.setString("bootstrap.servers", bootstrap);
        config.setString("client.writer.buffer.memory-size", "32mb");
        config.setString("netty.client.num-network-threads", "1");
        request.path("client").fields()
                .forEachRemaining(each -> config.setString(each.getKey(), each.getValue().asText()));
        return ConnectionFactory.createConnection(config);
    }

    /** Closing takes seconds. */
    static void closeLater(Connection connection) {
        if (connection == null) return;
        new Thread(() -> {
            try {
                connection.close();
            } catch (Exception error) {
                error.printStackTrace();
            }
        }).start();
    }

    /** The client itself would wait for ever. */
    static Object runInTime(Connection connection, JsonNode request) throws Exception {
        var task = new FutureTask<>(() -> run(connection, request));
        new Thread(task).start();
        return task.get(4, TimeUnit.MINUTES);
    }

    static Object run(Connection connection, JsonNode request) throws Exception {
        Admin admin = connection.getAdmin();
        TablePath path = TablePath.of("fluss", request.get("table").asText());
        return switch (request.get("command").asText()) {
            case "servers" -> admin.getServerNodes().get().stream()
                    .filter(node -> node.serverType() == ServerType.TABLET_SERVER).count();
            case "create" -> admin.createTable(path, describe(request), false).get();
            case "drop" -> admin.dropTable(path, false).get();
            case "add_column" -> admin.alterTable(path, List.of(TableChange.addColumn(
                    request.get("name").asText(), DataTypes.parse(request.get("type").asText()),
                    null, TableChange.ColumnPosition.last())), false).get();
            case "create_partition" -> admin.createPartition(path, partition(request), false).get();
            case "drop_partition" -> admin.dropPartition(path, partition(request), false).get();
            case "earliest" -> admin.listOffsets(path, List.of(0), new OffsetSpec.EarliestSpec())
                    .bucketResult(0).get();
            case "write" -> write(connection.getTable(path), request);
            case "generate" -> generate(connection.getTable(path), request.get("count").asLong());
            default -> throw new IllegalArgumentException("unknown command");
        };
    }

    static List<String> texts(JsonNode list) {
        List<String> texts = new ArrayList<>();
        list.forEach(item -> texts.add(item.asText()));
        return texts;
    }

    static TableDescriptor describe(JsonNode request) {
        Schema.Builder schema = Schema.newBuilder();
        request.get("columns").fields().forEachRemaining(
                each -> schema.column(each.getKey(), DataTypes.parse(each.getValue().asText())));
        if (request.has("primary_key")) schema.primaryKey(texts(request.get("primary_key")));
        var table = TableDescriptor.builder().schema(schema.build())
                .distributedBy(request.path("buckets").asInt(1), texts(request.path("bucket_key")))
                .partitionedBy(texts(request.path("partition_key")));
        request.path("properties").fields()
                .forEachRemaining(each -> table.property(each.getKey(), each.getValue().asText()));
        return table.build();
    }

    static PartitionSpec partition(JsonNode request) {
        return new PartitionSpec(Map.of(request.get("key").asText(), request.get("value").asText()));
    }

    /** Writes `rows`, and then deletes `deletes`. */
    static Object write(Table table, JsonNode request) throws Exception {
        RowType type = table.getTableInfo().getRowType();
        boolean hasKey = table.getTableInfo().hasPrimaryKey();
        UpsertWriter upserts = hasKey ? table.newUpsert().createWriter() : null;
        AppendWriter appends = hasKey ? null : table.newAppend().createWriter();
        List<java.util.concurrent.Future<?>> results = new ArrayList<>();
        for (JsonNode json : request.path("rows")) {
            var row = (InternalRow) value(type, json);
            results.add(hasKey ? upserts.upsert(row) : appends.append(row));
        }
        for (JsonNode json : request.path("deletes"))
            results.add(upserts.delete((InternalRow) value(type, json)));
        (hasKey ? upserts : appends).flush();
        for (var result : results) result.get();
        return null;
    }

    static Object value(DataType type, JsonNode json) {
        if (json.isNull()) return null;
        return switch (type.getTypeRoot()) {
            case BOOLEAN -> json.asBoolean();
            case TINYINT -> Byte.valueOf((byte) json.asInt());
            case SMALLINT -> Short.valueOf((short) json.asInt());
            case INTEGER, DATE, TIME_WITHOUT_TIME_ZONE -> json.asInt();
            case BIGINT -> json.asLong();
            case FLOAT -> Float.valueOf(json.asText());
            case DOUBLE -> Double.valueOf(json.asText());
            case CHAR, STRING -> BinaryString.fromString(json.asText());
            case BINARY, BYTES -> Base64.getDecoder().decode(json.asText());
            case DECIMAL -> Decimal.fromBigDecimal(new BigDecimal(json.asText()),
                    ((DecimalType) type).getPrecision(), ((DecimalType) type).getScale());
            case TIMESTAMP_WITHOUT_TIME_ZONE ->
                    TimestampNtz.fromMillis(json.get(0).asLong(), json.get(1).asInt());
            case TIMESTAMP_WITH_LOCAL_TIME_ZONE ->
                    TimestampLtz.fromEpochMillis(json.get(0).asLong(), json.get(1).asInt());
            case ARRAY -> {
                List<Object> items = new ArrayList<>();
                json.forEach(item -> items.add(value(type.getChildren().get(0), item)));
                yield new GenericArray(items.toArray());
            }
            case MAP -> {
                Map<Object, Object> map = new LinkedHashMap<>();
                json.forEach(pair -> map.put(value(type.getChildren().get(0), pair.get(0)),
                        value(type.getChildren().get(1), pair.get(1))));
                yield new GenericMap(map);
            }
            case ROW -> {
                var row = new GenericRow(json.size());
                for (int i = 0; i < json.size(); i++)
                    row.setField(i, value(type.getChildren().get(i), json.get(i)));
                yield row;
            }
        };
    }

    /** Appends rows of seeded random values. */
    static Object generate(Table table, long count) throws Exception {
        List<DataType> types = table.getTableInfo().getRowType().getChildren();
        AppendWriter writer = table.newAppend().createWriter();
        var random = new SplittableRandom(1);
        var failure = new AtomicReference<Throwable>();
        LongStream.range(0, count).forEach(number -> {
            var row = new GenericRow(types.size());
            for (int i = 0; i < types.size(); i++)
                row.setField(i, randomValue(types.get(i), number, random));
            writer.append(row).whenComplete((result, error) -> failure.compareAndSet(null, error));
        });
        writer.flush();
        if (failure.get() != null) throw new Exception(failure.get());
        return null;
    }

    static Object randomValue(DataType type, long number, SplittableRandom random) {
        return switch (type.getTypeRoot()) {
            case BOOLEAN -> random.nextBoolean();
            case INTEGER, DATE -> random.nextInt(30000);
            case BIGINT -> number;
            case FLOAT -> Float.valueOf((float) random.nextDouble(100));
            case DOUBLE -> Double.valueOf(random.nextDouble(1000));
            case STRING -> BinaryString.fromString("item-" + Long.toHexString(random.nextLong() >>> 16));
            case DECIMAL -> Decimal.fromUnscaledLong(random.nextInt(1000000),
                    ((DecimalType) type).getPrecision(), ((DecimalType) type).getScale());
            case TIMESTAMP_WITHOUT_TIME_ZONE -> TimestampNtz.fromMillis(1700000000000L + number);
            default -> throw new IllegalArgumentException("no random " + type);
        };
    }
}
