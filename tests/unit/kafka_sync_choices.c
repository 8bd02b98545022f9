/* Which topics, which broker, and which properties. */
#include "rig/check.h"

#include "connect/kafka_sync/kafka_access.h"
#include "connect/kafka_sync/own_broker.h"
#include "connect/kafka_sync/topic_filter.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static bool takes(const char *include, const char *exclude, const char *topic)
{
    struct topic_filter filter;
    assert_int_equal(topic_filter_init(&filter, LIST(include), LIST(exclude), NULL), HR_OK);
    bool result = topic_filter_takes(&filter, topic);
    topic_filter_free(&filter);
    return result;
}

static void globs_match_whole_names(void **state)
{
    (void)state;
    assert_true(takes(NULL, NULL, "any"));
    assert_true(takes("orders.*", NULL, "orders.eu"));
    assert_false(takes("orders", NULL, "orders.eu"));
    assert_false(takes("rders*", NULL, "orders"));
    assert_true(takes("t?[a-c]", NULL, "t1b"));
    assert_false(takes("t?[!a-c]", NULL, "t1b"));
    assert_true(takes("{a,b{1,2},}x{y,z}", NULL, "b2xz"));
    assert_true(takes("{a,b{1,2},}x{y,z}", NULL, "xy"));
    assert_false(takes("{a,b{1,2},}x{y,z}", NULL, "bxy"));
    assert_false(takes("a*", "*{1,2}", "a2"));
}

static void only_an_include_that_names_them_takes_kafkas_own_topics(void **state)
{
    (void)state;
    assert_false(takes(NULL, NULL, "__consumer_offsets"));
    assert_false(takes("*", NULL, "__consumer_offsets"));
    assert_false(takes("{__other,*offsets}", NULL, "__consumer_offsets"));
    assert_true(takes("{a,__consumer*}", NULL, "__consumer_offsets"));
    assert_false(takes("__*", "*offsets", "__consumer_offsets"));
    assert_true(takes("*", NULL, "_schemas"));
}

static void wrong_globs_are_refused(void **state)
{
    (void)state;
#define FIVE "{a,b,c}{a,b,c}{a,b,c}{a,b,c}{a,b,c}"
    const char *const *globs =
        LIST("", "{a", "a}", "[a", "a]", "[]", "a,b", "{[a,b]}", (FIVE FIVE FIVE FIVE));
    for (; *globs != NULL; globs++) {
        struct topic_filter filter;
        struct hr_error err;
        assert_int_equal(topic_filter_init(&filter, NULL, LIST(*globs), &err), HR_INVALID_ARGUMENT);
        assert_non_null(strstr(err.message, *globs));
        topic_filter_free(&filter);
    }
}

/* Its id, or -1. Only `localhost` is a name, so nothing is looked up elsewhere. */
static int32_t own_broker(const char *broker, const char *advertised, struct hr_error *err)
{
    rd_kafka_metadata_broker_t brokers[] = {
        {1, "203.0.113.1", 9092}, {2, "127.0.0.1", 9092}, {3, "127.0.0.2", 9092},
        {4, "127.0.0.1", 9093},   {5, "localhost", 9094}, {6, "203.0.113.1", 9095},
        {7, "2001:db8::1", 9096},
    };
    rd_kafka_metadata_t metadata = {.broker_cnt = ARRAY_LENGTH(brokers), .brokers = brokers};
    int32_t id = -1;
    assert_int_equal(own_broker_check(broker, advertised, false, NULL), HR_OK);
    enum hr_status status = own_broker_find(&metadata, broker, advertised, &id, err);
    assert_int_equal(status, id < 0 ? HR_NOT_FOUND : HR_OK);
    return id;
}

static void brokers_on_one_machine_are_told_apart(void **state)
{
    (void)state;
    assert_int_equal(own_broker("127.0.0.1", NULL, NULL), 2);
    assert_int_equal(own_broker("localhost:9092", NULL, NULL), 2);
    assert_int_equal(own_broker("127.0.0.2:9092", NULL, NULL), 3);
    assert_int_equal(own_broker("[::1]:9093", NULL, NULL), 4);
    assert_int_equal(own_broker("127.0.0.1:9094", NULL, NULL), 5);
    assert_int_equal(own_broker("127.0.0.1:1", "203.0.113.1:9095", NULL), 6);
    assert_int_equal(own_broker("127.0.0.1:1,127.0.0.1:2", "[2001:DB8:0::1]:9096", NULL), 7);

    struct hr_error err;
    assert_int_equal(own_broker("127.0.0.3:9092", NULL, &err), -1);
    assert_non_null(strstr(err.message, "more than one broker"));
    assert_int_equal(own_broker("203.0.113.1:9095", NULL, &err), -1);
    assert_non_null(strstr(err.message, "6 at 203.0.113.1:9095, 7 at [2001:db8::1]:9096"));
    assert_int_equal(own_broker("127.0.0.1:9092", "127.0.0.3:9092", &err), -1);
    assert_non_null(strstr(err.message, "no broker advertises 127.0.0.3:9092"));
}

static void wrong_addresses_are_refused(void **state)
{
    (void)state;
    const char *const *texts = LIST("", ":1", "a:", "a:0", "a:65536", "[", "[]", "[::1", "[::1]x",
                                    "::1", "k://a:1", "a,b");
    for (; *texts != NULL; texts++) {
        assert_int_equal(own_broker_check(*texts, NULL, false, NULL), HR_INVALID_ARGUMENT);
        assert_int_equal(own_broker_check("a:1", *texts, false, NULL), HR_INVALID_ARGUMENT);
    }
    assert_int_equal(own_broker_check("a:1", "a:1", true, NULL), HR_INVALID_ARGUMENT);
}

static void refuses(const char *const *properties, const char *cause)
{
    struct hr_kafka_sync_options options = {.broker = "127.0.0.1:1", .properties = properties};
    struct kafka_access access;
    struct hr_error err;
    rd_kafka_conf_t *conf = NULL;
    enum hr_status status = kafka_access_init(&access, &options, &err);
    if (status == HR_OK)
        status = kafka_access_configure(&access, LIST(NULL), &conf, &err);
    kafka_access_free(&access);
    assert_int_equal(status, HR_INVALID_ARGUMENT);
    assert_non_null(strstr(err.message, cause));
    assert_null(strstr(err.message, "hunter2"));
}

static void wrong_properties_are_refused_without_their_secrets(void **state)
{
    (void)state;
    refuses(LIST("sasl.pasword=hunter2"), "sasl.pasword");
    refuses(LIST("client.id=a", "hunter2"), "number 2 is not KEY=VALUE");
    refuses(LIST("sasl.password=hunter2", "security.protocol=hunter2"), "security.protocol");
    refuses(LIST("isolation.level=read_uncommitted"), "only committed");
    refuses(LIST("topic.auto.offset.reset=latest"), "a gap");
    refuses(LIST("allow.auto.create.topics=true"), "never creates");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(globs_match_whole_names),
        cmocka_unit_test(only_an_include_that_names_them_takes_kafkas_own_topics),
        cmocka_unit_test(wrong_globs_are_refused),
        cmocka_unit_test(brokers_on_one_machine_are_told_apart),
        cmocka_unit_test(wrong_addresses_are_refused),
        cmocka_unit_test(wrong_properties_are_refused_without_their_secrets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
