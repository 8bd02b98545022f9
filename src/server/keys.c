#include "server/keys.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Values may stand between commas or on lines, or as in Iggy's ["a","b"]. */
static bool next_value(const char **text, struct bytes *out)
{
    static const char separators[] = ", \t\r\n[]\"'";
    if (*text == NULL)
        return false;
    *text += strspn(*text, separators);
    *out = (struct bytes){(const uint8_t *)*text, strcspn(*text, separators)};
    *text += out->size;
    return out->size > 0;
}

static enum hr_status add_key(struct keyring *ring, struct bytes text, struct hr_error *err)
{
    struct secret_key key;
    enum hr_status status = secret_key_parse(text, &key)
                                ? keyring_add(ring, &key, err)
                                : error_set(err, HR_INVALID_ARGUMENT,
                                            "invalid encryption key: expected 44 characters of "
                                            "base64, as from `openssl rand -base64 32`");
    secret_key_wipe(&key);
    return status;
}

static enum hr_status add_keys(struct keyring *ring, const char *text, struct hr_error *err)
{
    enum hr_status status = HR_OK;
    for (struct bytes value; status == HR_OK && next_value(&text, &value);)
        status = add_key(ring, value, err);
    return status;
}

/* Terminates `text`. No error has the path, which may be the key itself by mistake. */
static enum hr_status read_text(const char *path, char *text, size_t capacity, struct hr_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_system(err, errno, "cannot open the file");
    size_t size = 0;
    ssize_t count = 0;
    while (size < capacity && (count = read(fd, text + size, capacity - size)) > 0)
        size += (size_t)count;
    enum hr_status status = count < 0 ? error_system(err, errno, "cannot read the file") : HR_OK;
    close(fd);
    if (status == HR_OK && (size == capacity || memchr(text, '\0', size) != NULL))
        status = error_set(err, HR_INVALID_ARGUMENT,
                           "expected a short text in UTF-8, with a key in base64 on each line");
    text[MIN(size, capacity - 1)] = '\0';
    return status;
}

static enum hr_status add_keys_of_file(struct keyring *ring, const char *path, struct hr_error *err)
{
    char text[4096] = "";
    enum hr_status status = read_text(path, text, sizeof text, err);
    size_t mark = strncmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    if (status == HR_OK)
        status = add_keys(ring, text + mark, err);
    if (status == HR_OK && ring->kek_count == 0)
        status = error_set(err, HR_INVALID_ARGUMENT, "the file holds no key");
    explicit_bzero(text, sizeof text);
    return status;
}

static enum hr_status retire(struct keyring *ring, const char *text, struct hr_error *err)
{
    enum hr_status status = HR_OK;
    struct fingerprint kek;
    for (struct bytes value; status == HR_OK && next_value(&text, &value);)
        status = fingerprint_parse(value, &kek)
                     ? keyring_retire(ring, &kek, err)
                     : error_set(err, HR_INVALID_ARGUMENT,
                                 "a fingerprint is 16 hex digits in lower case");
    return status;
}

enum hr_status keys_load(struct server_settings *settings, const char **key, struct hr_error *err)
{
    struct keyring *ring = &settings->keyring;
    ring->encrypts_all = settings->encryption_enabled;
    enum hr_status status = HR_OK;
    if (settings->encryption_key_file != NULL) {
        *key = "encryption.key_file";
        status = settings->encryption_key == NULL
                     ? add_keys_of_file(ring, settings->encryption_key_file, err)
                     : error_set(err, HR_INVALID_ARGUMENT, "give this or encryption.key, not both");
    } else if (settings->encryption_key != NULL) {
        *key = "encryption.key";
        status = add_key(ring, bytes_of_text(settings->encryption_key), err);
    }
    bool has_key = ring->kek_count > 0;
    if (status == HR_OK) {
        *key = "encryption.previous_keys";
        status = add_keys(ring, settings->encryption_previous_keys, err);
    }
    if (status == HR_OK && (has_key || ring->kek_count == 0)) {
        *key = "encryption.retired_kek_fingerprints";
        status = retire(ring, settings->encryption_retired_kek_fingerprints, err);
    }
    if (status != HR_OK || has_key ||
        !(ring->encrypts_all || ring->kek_count + ring->retired_count))
        return status;
    *key = ring->encrypts_all ? "encryption.enabled" : *key;
    return error_set(err, HR_INVALID_ARGUMENT, "needs encryption.key or encryption.key_file too");
}
