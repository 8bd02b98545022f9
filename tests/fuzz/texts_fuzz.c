/* The small parsers: JSON, the client's URLs, SASL's tokens, sizes, durations, base64, UTF-8,
 * options and permissions. What one accepts is written and read back to the same, or is held
 * against a second parser. Nothing here connects to what a URL names. */
#include "base/base64.h"
#include "base/text.h"
#include "base/units.h"
#include "client/url.h"
#include "fuzz/samples.h"
#include "model/topic_options.h"
#include "wire/kafka/sasl.h"
#include "json/pairs.h"
#include "json/permissions.h"
#include "json/scan.h"
#include "json/writer.h"

static enum hr_status check_member(void *context, struct json_member member, struct hr_error *err)
{
    (void)context;
    if (json_scan_value(member.key, err) != HR_OK || json_scan_value(member.value, err) != HR_OK)
        fuzz_fail(__FILE__, __LINE__, "a member is no value", err->message);
    struct buffer key = {0};
    json_scan_unquote(member.key, &key);
    require(key.size <= member.key.size && text_is_utf8(buffer_bytes(&key)));
    buffer_free(&key);
    return HR_OK;
}

static bool run_json(struct bytes text)
{
    struct hr_error err;
    bool is_value = json_scan_value(text, &err) == HR_OK;
    bool is_object = json_scan_object(text, check_member, NULL, &err) == HR_OK;
    require(is_value || !is_object);
    require(!is_value || text_is_utf8(text));
    struct json_object *tree = NULL;
    if (json_tree_parse(text, &tree, &err) != HR_OK)
        return is_value;
    require(json_object_is_type(tree, json_type_object));
    bool repeats = json_tree_refuse_repeats(text, tree, &err) != HR_OK;
    json_tree_free(tree);
    return is_object && !repeats;
}

/* Comparing is an order, whatever the digits. */
static bool run_numbers(struct bytes input)
{
    struct bytes a = fuzz_part(&input);
    struct bytes b = fuzz_part(&input);
    struct bytes c = fuzz_part(&input);
    if (!json_scan_is_number(a) || !json_scan_is_number(b) || !json_scan_is_number(c))
        return false;
    int ab = json_scan_compare_numbers(a, b);
    int ba = json_scan_compare_numbers(b, a);
    require((ab < 0) == (ba > 0) && (ab == 0) == (ba == 0) && json_scan_compare_numbers(a, a) == 0);
    require(ab > 0 || json_scan_compare_numbers(b, c) > 0 || json_scan_compare_numbers(a, c) <= 0);
    return true;
}

/* Any bytes are written as JSON, and as one line for a terminal. */
static bool run_text(struct bytes text)
{
    struct hr_error err;
    struct buffer json = {0};
    struct buffer back = {0};
    json_put_text(&json, NULL, text);
    require_ok(json_scan_value(buffer_bytes(&json), &err));
    json_scan_unquote(buffer_bytes(&json), &back);
    require(fuzz_encoded_as(&back, text) == text_is_utf8(text));
    buffer_free(&json);

    char line[40];
    size_t size = text_escape(line, sizeof line, text);
    require(size == strlen(line) && text_is_utf8(bytes_of_text(line)));
    for (size_t i = 0; i < size; i++)
        require((uint8_t)line[i] >= ' ' && line[i] != 0x7f);
    return true;
}

static bool run_base64(struct bytes text)
{
    bool is_accepted = false;
    for (enum base64_form form = BASE64_STANDARD; form <= BASE64_URL; form++) {
        uint8_t data[32];
        char again[BASE64_CAPACITY(sizeof data)];
        size_t size = 0;
        if (!base64_decode(text, form, data, sizeof data, &size))
            continue;
        base64_encode((struct bytes){data, size}, form, again);
        require(bytes_equal(bytes_of_text(again), text));
        is_accepted = true;
    }
    return is_accepted;
}

static bool run_units(struct bytes text)
{
    uint64_t count = 0;
    uint64_t value = 0;
    uint64_t back = 0;
    bool is_count = units_parse_count(text, &count);
    bool is_size = units_parse_size(text, &value);
    require(!is_count || (is_size && value == count));
    if (is_size)
        require(units_parse_size(bytes_of_text(units_format_size(value).text), &back) &&
                back == value);
    if (!units_parse_duration(text, &value))
        return is_size || units_parse_bool(text, &(bool){false});
    require(units_parse_duration(bytes_of_text(units_format_duration(value).text), &back) &&
            back == value);
    return true;
}

static bool run_url(struct bytes text)
{
    struct hr_error err;
    struct client_config config = {0};
    if (url_parse(fuzz_text(text), &config, &err) != HR_OK)
        return false;
    require(config.host[0] != '\0' && strstr(config.address, config.host) != NULL);
    require(strpbrk(config.address, "@/? ") == NULL);
    const char *port = strrchr(config.address, ':');
    uint64_t number = 0;
    require(port != NULL && units_parse_count(bytes_of_text(port + 1), &number));
    require(number >= 1 && number <= UINT16_MAX);
    return true;
}

static bool run_plain(struct bytes token)
{
    struct bytes name;
    struct bytes password;
    if (sasl_read_plain(token, &name, &password, NULL) != HR_OK)
        return false;
    require(name.size > 0 && memchr(name.data, 0, name.size) == NULL);
    require(password.size > 0 && password.data + password.size == token.data + token.size);
    return true;
}

static bool run_scram(struct bytes input)
{
    struct hr_error err;
    struct bytes first = fuzz_part(&input);
    struct bytes last = fuzz_part(&input);
    struct scram_exchange exchange = {0};
    struct bytes challenge;
    bool is_accepted = scram_read_first(&exchange, first, &err) == HR_OK;
    if (is_accepted) {
        struct bytes name = buffer_bytes(&exchange.username);
        require(name.size > 0 && memchr(name.data, 0, name.size) == NULL);
        require_ok(scram_write_first(&exchange, bytes_of_text("OURS"), bytes_of_text("salt"), 4096,
                                     &challenge, &err));
        is_accepted = scram_read_last(&exchange, last, &err) == HR_OK;
    }
    /* Without our part of the nonce, a recorded exchange would do. */
    require(!is_accepted || memmem(last.data, last.size, "OURS", 4) != NULL);
    require(exchange.proof_size <= SCRAM_PROOF_BYTES_MAX);
    scram_exchange_free(&exchange);
    return is_accepted;
}

static bool run_pairs(struct bytes block)
{
    struct hr_error err;
    struct buffer out = {0};
    json_put_headers(&out, NULL, block);
    require_ok(json_scan_value(buffer_bytes(&out), &err));
    buffer_free(&out);

    struct topic_options options = {0};
    if (topic_options_apply(&options, block, true, NULL) != HR_OK)
        return false;
    struct topic_options back = {0};
    topic_options_encode(&options, OPTIONS_SET, &out);
    require_ok(topic_options_apply(&back, buffer_bytes(&out), true, &err));
    require(topic_options_equal(&options, &back));
    buffer_free(&out);
    return true;
}

static bool run_permissions(struct bytes encoded)
{
    struct hr_error err;
    struct permissions permissions;
    if (permissions_decode(encoded, &permissions, NULL) != HR_OK)
        return false;
    struct buffer json = {0};
    struct buffer again = {0};
    struct json_object *tree = NULL;
    const char *field = NULL;
    struct permissions back;
    json_put_permissions(&json, NULL, &permissions);
    require_ok(json_tree_parse(buffer_bytes(&json), &tree, &err));
    require_ok(shape_check(&shape_permissions, tree, &field, &err));
    require_ok(json_read_permissions(tree, &again, &err));
    require_ok(permissions_decode(buffer_bytes(&again), &back, &err));
    require(permissions_equal(&permissions, &back));
    json_tree_free(tree);
    buffer_free(&json);
    buffer_free(&again);
    permissions_free(&permissions);
    permissions_free(&back);
    return true;
}

/* In an example, | ends a part and ^ is a zero byte. */
static const struct parser {
    bool (*run)(struct bytes input);
    const char *examples[5];
    bool is_spelled; /* as for sample_spell() */
} parsers[] = {
    {.run = run_json,
     .examples = {"{\"a\\u00e9\\ud83d\\ude00\\n\":[true,false,null,-0.5e+10,{}],\"b\":\"\u20ac\"}",
                  " [[1], \"\"] "}},
    {.run = run_numbers, .examples = {"-1.5|15e-1|0.0150E+2", "0|-0.0|1e99999999999999999999"}},
    {.run = run_text, .examples = {"a\"\\\t^\u00e9\U0001f600\xc2\x85\xff"}},
    {.run = run_base64, .examples = {"+/8AYQ==", "-_8AYQ"}},
    {.run = run_units, .examples = {"18446744073709551615", "1.5 GiB", "1h 30m", "7 days", "Off"}},
    {.run = run_url,
     .examples = {"iggy://ann:top%20secret@host:8090/?tls=true&tls_ca_file=a%2Fb",
                  "iggy+tcp://iggypat-token@[::1]?request_timeout=5s&reconnection_retries=3"}},
    {.run = run_plain, .examples = {"ann^ann^secret"}},
    {.run = run_scram, .examples = {"n,,n=a=2Cb=3D,r=theirs,x=y|c=biws,r=theirsOURS,p=cHJvb2Y="}},
    {.run = run_pairs,
     .examples = {"message_expiry=7d max_topic_size=10GB segment_size=1MiB durability=persisted",
                  "cleanup_policy=compact kafka_name=a.b 1:2 $message_expiry 1:12 ( 8:1000000 )"},
     .is_spelled = true},
    {.run = run_permissions,
     .examples = {"10:1 1:1 4:0 6:256 1:1 4:0 4:257 1:1 4:7 4:1 1:0 1:1 4:3 6:1 1:0 1:0"},
     .is_spelled = true},
};

bool fuzz_run(struct bytes input)
{
    const struct parser *parser = &parsers[fuzz_byte(&input) % ARRAY_LENGTH(parsers)];
    return parser->run(input);
}

static void put_example(struct buffer *seed, const char *example)
{
    for (const char *at = example; *at != '\0'; at++) {
        if (*at == '|')
            seed_end_part(seed);
        else
            buffer_put_u8(seed, *at == '^' ? 0 : (uint8_t)*at);
    }
}

void fuzz_sow(struct seeds *seeds)
{
    for (unsigned index = 0; index < ARRAY_LENGTH(parsers); index++) {
        const struct parser *parser = &parsers[index];
        for (size_t i = 0; i < ARRAY_LENGTH(parser->examples) && parser->examples[i] != NULL; i++)
            (parser->is_spelled ? sample_spell : put_example)(seed_add(seeds, index),
                                                              parser->examples[i]);
    }
}
