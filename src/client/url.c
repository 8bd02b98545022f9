#include "client/url.h"

#include <stdio.h>
#include <strings.h>

#include "base/units.h"

enum { DEFAULT_PORT = 8090, HOST_BYTES_MAX = 255 };

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static enum hr_status refuse(struct hr_error *err, const char *problem)
{
    return error_set(err, HR_INVALID_ARGUMENT,
                     "the URL %s; it should look like iggy://USER:PASSWORD@HOST:PORT", problem);
}

static const char *skip_scheme(const char *text)
{
    static const char *const schemes[] = {"iggy://", "iggy+tcp://"};
    for (size_t i = 0; i < ARRAY_LENGTH(schemes); i++)
        if (strncasecmp(text, schemes[i], strlen(schemes[i])) == 0)
            return text + strlen(schemes[i]);
    return NULL;
}

static int hex_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    int letter = digit | ('a' - 'A');
    return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

static enum hr_status decode(const char *text, const char *end, char *out, size_t capacity,
                             struct hr_error *err)
{
    size_t size = 0;
    for (; text < end && size + 1 < capacity; size++) {
        if (*text != '%') {
            out[size] = *text++;
            continue;
        }
        int high = end - text >= 3 ? hex_value(text[1]) : -1;
        int low = high >= 0 ? hex_value(text[2]) : -1;
        if (low < 0 || (high == 0 && low == 0))
            return refuse(err, "has a bad percent escape (write % itself as %25)");
        out[size] = (char)(high * 16 + low);
        text += 3;
    }
    out[size] = '\0';
    return size > 0 && text == end ? HR_OK
                                   : refuse(err, "needs a user and a password of 1 to 255 bytes");
}

static enum hr_status parse_login(const char *text, const char *end, struct url *out,
                                  struct hr_error *err)
{
    const char *colon = memchr(text, ':', (size_t)(end - text));
    if (colon == NULL)
        return refuse(err, "has a user but no password");
    out->has_login = true;
    enum hr_status status = decode(text, colon, out->username, sizeof out->username, err);
    return status != HR_OK ? status
                           : decode(colon + 1, end, out->password, sizeof out->password, err);
}

static enum hr_status parse_address(const char *text, struct url *out, struct hr_error *err)
{
    size_t host_size = strspn(text, LETTERS DIGITS ".-_");
    if (text[0] == '[') {
        size_t inside = strspn(text + 1, LETTERS DIGITS ":.%");
        host_size = inside > 0 && text[1 + inside] == ']' ? inside + 2 : 0;
    }
    if (host_size == 0 || host_size > HOST_BYTES_MAX)
        return refuse(err, "has no valid host");

    const char *rest = text + host_size;
    uint64_t port = DEFAULT_PORT;
    if (*rest == ':') {
        struct bytes digits = {(const uint8_t *)rest + 1, strspn(rest + 1, DIGITS)};
        if (!units_parse_count(digits, &port) || port == 0 || port > UINT16_MAX)
            return refuse(err, "has no valid port");
        rest += 1 + digits.size;
    }
    if (*rest != '\0' && strcmp(rest, "/") != 0)
        return refuse(err, "goes on after its host and port");
    (void)snprintf(out->address, sizeof out->address, "%.*s:%u", (int)host_size, text,
                   (uint16_t)port);
    return HR_OK;
}

enum hr_status url_parse(const char *text, struct url *out, struct hr_error *err)
{
    *out = (struct url){0};
    text = skip_scheme(text);
    if (text == NULL)
        return refuse(err, "does not start with iggy:// or iggy+tcp://");
    /* The last one, so that a password's unescaped @, / or ? cannot pass for part of the host. */
    const char *at = strrchr(text, '@');
    enum hr_status status = at != NULL ? parse_login(text, at, out, err) : HR_OK;
    return status != HR_OK ? status : parse_address(at != NULL ? at + 1 : text, out, err);
}
