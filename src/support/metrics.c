#include "support/metrics.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"

struct digits {
    char text[32];
};

static struct digits format_count(uint64_t count)
{
    struct digits digits;
    (void)snprintf(digits.text, sizeof digits.text, "%" PRIu64, count);
    return digits;
}

static struct digits format_seconds(uint64_t duration_us)
{
    struct digits digits;
    int size = snprintf(digits.text, sizeof digits.text, "%" PRIu64 ".%06" PRIu64,
                        duration_us / SECOND_US, duration_us % SECOND_US);
    while (digits.text[size - 1] == '0')
        size--;
    digits.text[size - (digits.text[size - 1] == '.')] = '\0';
    return digits;
}

void metrics_begin(struct metrics *metrics, const char *name, enum metric_type type,
                   const char *help)
{
    static const char *const types[] = {"counter", "gauge", "histogram"};
    (void)snprintf(metrics->family, sizeof metrics->family, "headrace_%s%s", name,
                   type == METRIC_COUNTER ? "_total" : "");
    BUFFER_PUT_TEXTS(metrics->out, "# HELP ", metrics->family, " ", help, "\n# TYPE ",
                     metrics->family, " ", types[type], "\n");
}

/* One byte that is not UTF-8 would fail the whole scrape, so it is spelled out, as in the log. So
 * is a backslash that would look like such a spelling, or two names could get one label. */
static void put_label(struct buffer *out, const char *lead, struct label label)
{
    BUFFER_PUT_TEXTS(out, lead, label.name, "=\"");
    for (struct bytes rest = label.value; rest.size > 0;) {
        uint32_t character = 0;
        size_t length = text_decode(rest, &character);
        bool mimics = character == '\\' && rest.size > 1 && rest.data[1] == 'x';
        if (length == 0 || text_is_control(character) || mimics) {
            char spelled[sizeof "\\\\x00"];
            (void)snprintf(spelled, sizeof spelled, "\\\\x%02x", rest.data[0]);
            BUFFER_PUT_TEXTS(out, spelled);
            length = 1;
        } else {
            buffer_put(out, "\\", character == '\\' || character == '"');
            buffer_put(out, rest.data, length);
        }
        rest = (struct bytes){rest.data + length, rest.size - length};
    }
    BUFFER_PUT_TEXTS(out, "\"");
}

/* `bound` is that of a histogram's bucket, or NULL. */
static void put_sample(struct metrics *metrics, const char *suffix, const struct label *labels,
                       const char *bound, struct digits value)
{
    struct buffer *out = metrics->out;
    BUFFER_PUT_TEXTS(out, metrics->family, suffix);
    size_t count = 0;
    for (; labels != NULL && labels[count].name != NULL; count++)
        put_label(out, count == 0 ? "{" : ",", labels[count]);
    if (bound != NULL)
        put_label(out, count++ == 0 ? "{" : ",", (struct label){"le", bytes_of_text(bound)});
    BUFFER_PUT_TEXTS(out, count > 0 ? "} " : " ", value.text, "\n");
}

void metrics_put(struct metrics *metrics, const struct label *labels, uint64_t value)
{
    put_sample(metrics, "", labels, NULL, format_count(value));
}

void metrics_put_seconds(struct metrics *metrics, const struct label *labels, uint64_t value_us)
{
    put_sample(metrics, "", labels, NULL, format_seconds(value_us));
}

void metrics_put_histogram(struct metrics *metrics, const struct label *labels,
                           const struct latencies *latencies)
{
    uint64_t count = 0;
    for (size_t bucket = 0; bucket < LATENCIES_BOUNDS; bucket++) {
        count += latencies->counts[bucket];
        put_sample(metrics, "_bucket", labels, format_seconds(latencies_bounds_us[bucket]).text,
                   format_count(count));
    }
    count += latencies->counts[LATENCIES_BOUNDS];
    put_sample(metrics, "_bucket", labels, "+Inf", format_count(count));
    put_sample(metrics, "_sum", labels, NULL, format_seconds(latencies->sum_us));
    put_sample(metrics, "_count", labels, NULL, format_count(count));
}
