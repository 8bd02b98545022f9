#include "json/scan.h"

#include <ctype.h>

#include "base/text.h"

struct scanner {
    struct bytes text;
    size_t at;
    enum hr_status (*visit)(void *context, struct json_member member, struct hr_error *err);
    void *context;
    struct hr_error *err;
};

/* 0 at the end, which is valid nowhere. */
static uint8_t peek(const struct scanner *s)
{
    return s->at < s->text.size ? s->text.data[s->at] : 0;
}

static bool take(struct scanner *s, char wanted)
{
    bool is_there = peek(s) == (uint8_t)wanted;
    s->at += is_there;
    return is_there;
}

static bool take_word(struct scanner *s, const char *word)
{
    size_t size = strlen(word);
    bool is_there = s->text.size - s->at >= size && memcmp(s->text.data + s->at, word, size) == 0;
    s->at += is_there ? size : 0;
    return is_there;
}

static void skip_space(struct scanner *s)
{
    while (take(s, ' ') || take(s, '\n') || take(s, '\r') || take(s, '\t'))
        continue;
}

static struct bytes since(const struct scanner *s, size_t start)
{
    return (struct bytes){s->text.data + start, s->at - start};
}

static enum hr_status expect(const struct scanner *s, const char *what)
{
    if (s->at == s->text.size)
        return error_set(s->err, HR_MALFORMED, "not JSON: expected %s, but it ends", what);
    return error_set(s->err, HR_MALFORMED, "not JSON: expected %s at byte %zu", what, s->at);
}

static bool take_digits(struct scanner *s)
{
    size_t start = s->at;
    while (isdigit(peek(s)))
        s->at++;
    return s->at > start;
}

static bool take_number(struct scanner *s)
{
    take(s, '-');
    if (!take(s, '0') && !take_digits(s))
        return false;
    if (take(s, '.') && !take_digits(s))
        return false;
    if (!take(s, 'e') && !take(s, 'E'))
        return true;
    if (!take(s, '+'))
        take(s, '-');
    return take_digits(s);
}

static bool take_hex4(struct scanner *s, uint32_t *out)
{
    *out = 0;
    for (int i = 0; i < 4; i++, s->at++) {
        int c = tolower(peek(s));
        if (!isxdigit(c))
            return false;
        *out = *out << 4 | (uint32_t)(isdigit(c) ? c - '0' : c - 'a' + 10);
    }
    return true;
}

/* What follows a backslash. */
static bool take_escape(struct scanner *s, uint32_t *out)
{
    static const char letters[] = "\"\\/bfnrt";
    static const uint8_t meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, peek(s), sizeof letters - 1);
    if (letter == NULL)
        return take(s, 'u') && take_hex4(s, out);
    s->at++;
    *out = meanings[letter - letters];
    return true;
}

static enum hr_status scan_string(struct scanner *s)
{
    if (!take(s, '"'))
        return expect(s, "a string in double quotes");
    while (!take(s, '"')) {
        uint32_t character = peek(s);
        size_t length = 1;
        if (character < ' ')
            return expect(s, "a closing quote");
        if (take(s, '\\')) {
            if (!take_escape(s, &character))
                return expect(s, "a valid escape");
            continue;
        }
        if (character >= 0x80)
            length =
                text_decode((struct bytes){s->text.data + s->at, s->text.size - s->at}, &character);
        if (length == 0)
            return expect(s, "UTF-8");
        s->at += length;
    }
    return HR_OK;
}

static enum hr_status scan_key(struct scanner *s, struct bytes *out)
{
    size_t start = s->at;
    enum hr_status status = scan_string(s);
    if (status != HR_OK)
        return status;
    *out = since(s, start);
    skip_space(s);
    if (!take(s, ':'))
        return expect(s, "a colon");
    skip_space(s);
    return HR_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by JSON_SCAN_DEPTH_MAX */
static enum hr_status scan_value(struct scanner *s, unsigned depth)
{
    if (peek(s) == '"')
        return scan_string(s);
    bool is_object = take(s, '{');
    if (!is_object && !take(s, '[')) {
        bool is_valid =
            take_word(s, "true") || take_word(s, "false") || take_word(s, "null") || take_number(s);
        return is_valid ? HR_OK : expect(s, "a value");
    }
    if (depth == JSON_SCAN_DEPTH_MAX)
        return error_set(s->err, HR_MALFORMED, "the JSON nests more than %d deep",
                         JSON_SCAN_DEPTH_MAX);
    char closer = is_object ? '}' : ']';
    skip_space(s);
    if (take(s, closer))
        return HR_OK;
    do {
        struct bytes key = {0};
        skip_space(s);
        enum hr_status status = is_object ? scan_key(s, &key) : HR_OK;
        size_t start = s->at;
        if (status == HR_OK)
            status = scan_value(s, depth + 1);
        if (status == HR_OK && depth == 0 && is_object && s->visit != NULL)
            status = s->visit(s->context, (struct json_member){key, since(s, start)}, s->err);
        if (status != HR_OK)
            return status;
        skip_space(s);
    } while (take(s, ','));
    return take(s, closer) ? HR_OK : expect(s, is_object ? "a comma or }" : "a comma or ]");
}

static enum hr_status scan_whole(struct scanner *s)
{
    skip_space(s);
    uint8_t first = peek(s);
    enum hr_status status = scan_value(s, 0);
    if (status != HR_OK)
        return status;
    skip_space(s);
    if (s->at < s->text.size)
        return expect(s, "the end");
    if (s->visit != NULL && first != '{')
        return error_set(s->err, HR_MALFORMED, "JSON, but %s and not an object",
                         first == '[' ? "an array" : "a single value");
    return HR_OK;
}

enum hr_status json_scan_value(struct bytes text, struct hr_error *err)
{
    return scan_whole(&(struct scanner){text, .err = err});
}

enum hr_status json_scan_object(struct bytes text,
                                enum hr_status (*visit)(void *context, struct json_member member,
                                                        struct hr_error *err),
                                void *context, struct hr_error *err)
{
    return scan_whole(&(struct scanner){text, 0, visit, context, err});
}

bool json_scan_is_number(struct bytes text)
{
    struct scanner s = {.text = text};
    return take_number(&s) && s.at == text.size;
}

static void put_utf8(struct buffer *out, uint32_t character)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    buffer_put_u8(out, (uint8_t)(leads[more] | character >> 6 * more));
    while (more-- > 0)
        buffer_put_u8(out, (uint8_t)(0x80 | (character >> 6 * more & 0x3f)));
}

void json_scan_unquote(struct bytes string, struct buffer *out)
{
    struct scanner s = {.text = {string.data + 1, string.size - 2}};
    while (s.at < s.text.size) {
        size_t start = s.at;
        while (s.at < s.text.size && peek(&s) != '\\')
            s.at++;
        buffer_put(out, s.text.data + start, s.at - start);
        uint32_t character = 0;
        if (!take(&s, '\\') || !take_escape(&s, &character))
            return;
        struct scanner ahead = s;
        uint32_t low = 0;
        if (character >> 10 == 0xd800 >> 10 && take_word(&ahead, "\\u") &&
            take_hex4(&ahead, &low) && low >> 10 == 0xdc00 >> 10) {
            character = 0x10000 + ((character & 0x3ff) << 10 | (low & 0x3ff));
            s = ahead;
        }
        put_utf8(out, character >> 11 == 0xd800 >> 11 ? 0xfffd : character);
    }
}

/* sign * 0.DIGITS * 10^exponent, where the first digit is not 0 and a point may be among them. */
struct decimal {
    int sign;
    int64_t exponent;
    struct scanner digits;
};

static struct decimal decimal_of(struct bytes number)
{
    struct scanner s = {.text = number};
    struct decimal out = {.sign = take(&s, '-') ? -1 : 1};
    size_t start = s.at;
    take_digits(&s);
    out.exponent = (int64_t)(s.at - start);
    take(&s, '.');
    take_digits(&s);
    out.digits.text = since(&s, start);
    while (take(&out.digits, '.') || peek(&out.digits) == '0')
        out.exponent -= take(&out.digits, '0');
    if (peek(&out.digits) == 0)
        return (struct decimal){0};

    (void)(take(&s, 'e') || take(&s, 'E'));
    bool is_negative = !take(&s, '+') && take(&s, '-');
    int64_t written = 0;
    for (; isdigit(peek(&s)) && written < INT64_MAX / 100; s.at++)
        written = written * 10 + (peek(&s) - '0');
    out.exponent += is_negative ? -written : written;
    return out;
}

/* '0' after the last. */
static uint8_t next_digit(struct scanner *digits)
{
    take(digits, '.');
    return peek(digits) != 0 ? digits->text.data[digits->at++] : '0';
}

int json_scan_compare_numbers(struct bytes a, struct bytes b)
{
    struct decimal left = decimal_of(a);
    struct decimal right = decimal_of(b);
    if (left.sign != right.sign)
        return left.sign - right.sign;
    if (left.exponent != right.exponent)
        return left.exponent < right.exponent ? -left.sign : left.sign;
    int difference = 0;
    while (difference == 0 && (peek(&left.digits) != 0 || peek(&right.digits) != 0))
        difference = next_digit(&left.digits) - next_digit(&right.digits);
    return difference * left.sign;
}
