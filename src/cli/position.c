#include "cli/position.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "base/units.h"

/* Each 0 in `pattern` stands for a digit. */
static bool starts_like(const char *text, const char *pattern)
{
    for (; *pattern != '\0'; pattern++, text++)
        if (*pattern == '0' ? !isdigit((unsigned char)*text) : *text != *pattern)
            return false;
    return true;
}

static int two_digits(const char *text)
{
    return (text[0] - '0') * 10 + text[1] - '0';
}

/* What follows the date in RFC 3339, as a time after that date's midnight in UTC. */
static bool parse_time_of_day(const char *text, int64_t *out_us)
{
    if (strchr("Tt ", *text) == NULL || !starts_like(++text, "00:00"))
        return false;
    bool has_seconds = starts_like(text + 5, ":00");
    int hour = two_digits(text), minute = two_digits(text + 3);
    int second = has_seconds ? two_digits(text + 6) : 0;
    if (hour > 23 || minute > 59 || second > 60)
        return false;
    text += has_seconds ? 8 : 5;

    int64_t fraction_us = 0;
    if (has_seconds && starts_like(text, ".0"))
        for (int64_t scale = SECOND_US / 10; isdigit((unsigned char)*++text); scale /= 10)
            fraction_us += (*text - '0') * scale;

    if ((*text == '+' || *text == '-') && starts_like(text + 1, "00:00") && text[6] == '\0' &&
        two_digits(text + 1) <= 23 && two_digits(text + 4) <= 59)
        minute -= (*text == '+' ? 1 : -1) * (two_digits(text + 1) * 60 + two_digits(text + 4));
    else if (strcmp(text, "Z") != 0 && strcmp(text, "z") != 0)
        return false;
    *out_us = ((hour * 60 + minute) * 60 + second) * (int64_t)SECOND_US + fraction_us;
    return true;
}

static bool parse_time(const char *text, uint64_t *out_us)
{
    struct tm date = {.tm_year = two_digits(text) * 100 + two_digits(text + 2) - 1900,
                      .tm_mon = two_digits(text + 5) - 1,
                      .tm_mday = two_digits(text + 8)};
    struct tm real = date; /* timegm() turns 30 February into a day in March */
    int64_t midnight_us = timegm(&real) * (int64_t)SECOND_US;
    int64_t later_us = 0;
    if (real.tm_mon != date.tm_mon || real.tm_mday != date.tm_mday ||
        (text[10] != '\0' && !parse_time_of_day(text + 10, &later_us)))
        return false;
    *out_us = (uint64_t)MAX(midnight_us + later_us, 0);
    return true;
}

/* "15m", "-15m" or "15 minutes ago". */
static bool parse_time_ago(const char *text, uint64_t *out_us)
{
    struct bytes span = bytes_of_text(text + (text[0] == '-'));
    if (span.size > 3 && memcmp(span.data + span.size - 3, "ago", 3) == 0)
        span.size -= 3;
    uint64_t ago_us;
    if (!units_parse_duration(span, &ago_us))
        return false;
    uint64_t now_us = clock_wall_us();
    *out_us = now_us - MIN(ago_us, now_us);
    return true;
}

/* `text` is GROUP or GROUP:EPOCH. */
static enum hr_status parse_cut(const char *text, struct position *out, struct hr_error *err)
{
    const char *colon = strchr(text, ':');
    uint64_t epoch = HR_LATEST_CUT;
    if (colon != NULL &&
        (!units_parse_count(bytes_of_text(colon + 1), &epoch) || epoch == 0 || epoch > INT64_MAX))
        return error_set(err, HR_INVALID_ARGUMENT,
                         "a cut's epoch is a number from 1 on, not \"%.64s\"; without one, "
                         "cut:GROUP is the newest complete cut",
                         colon + 1);
    *out = (struct position){.epoch = (int64_t)epoch};
    char word[2 * sizeof out->barrier.text]; /* what this cuts short is too long anyway */
    (void)snprintf(word, sizeof word, "%.*s", (int)strcspn(text, ":"), text);
    return name_parse(word, "barrier group", &out->barrier, err);
}

enum hr_status position_parse(const char *text, const char *flag, struct position *out,
                              struct hr_error *err)
{
    *out = (struct position){.from = HR_FROM_TIME};
    if (strncmp(text, POSITION_CUT, strlen(POSITION_CUT)) == 0) {
        enum hr_status status = parse_cut(text + strlen(POSITION_CUT), out, err);
        if (status != HR_OK)
            error_prefix(err, "%s", flag);
        return status;
    }
    if (strcmp(text, "earliest") == 0) {
        out->from = HR_FROM_FIRST;
    } else if (strcmp(text, "latest") == 0) {
        out->from = HR_FROM_END;
    } else if (units_parse_count(bytes_of_text(text), &out->value)) {
        out->from = HR_FROM_OFFSET;
    } else if (starts_like(text, "0000-00-00")) {
        if (!parse_time(text, &out->value))
            return error_set(err, HR_INVALID_ARGUMENT,
                             "%s: expected a real date, or a time with its zone such as "
                             "2026-03-01T09:30:00Z or 2026-03-01T09:30+01:00, not \"%s\"",
                             flag, text);
    } else if (!parse_time_ago(text, &out->value)) {
        return error_set(err, HR_INVALID_ARGUMENT, "%s: \"%.64s\" is none of " POSITION_HELP, flag,
                         text);
    }
    return HR_OK;
}

enum hr_status position_parse_time(const char *text, const char *flag, uint64_t *out_us,
                                   struct hr_error *err)
{
    struct position position;
    if (position_parse(text, flag, &position, NULL) != HR_OK || position.from != HR_FROM_TIME)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "%s: \"%.64s\" is not a time such as " POSITION_TIME_HELP, flag, text);
    *out_us = position.value;
    return HR_OK;
}
