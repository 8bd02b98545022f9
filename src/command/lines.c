#include "command/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

#define READ_BYTES (256 * KIB)
#define TRIMMED_BYTES_MAX 4 /* a byte order mark and a CR */

static bool starts_with(struct bytes text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

static enum hr_status refuse_utf16(struct bytes start, struct hr_error *err)
{
    if (!starts_with(start, "\xff\xfe") && !starts_with(start, "\xfe\xff"))
        return HR_OK;
    return error_set(err, HR_MALFORMED,
                     "this is UTF-16; convert it first, with `iconv -f UTF-16 -t UTF-8`");
}

enum hr_status lines_open(struct lines *lines, const char *path, bool is_binary,
                          struct hr_error *err)
{
    bool is_stdin = strcmp(path, "-") == 0;
    /* Without O_NONBLOCK, opening a FIFO would wait for its writer, deaf to signals. */
    *lines = (struct lines){.name = is_stdin ? "standard input" : path,
                            .is_binary = is_binary,
                            .fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_NONBLOCK)};
    return lines->fd >= 0 ? HR_OK : error_system(err, errno, "cannot read %s", lines->name);
}

void lines_close(struct lines *lines)
{
    if (lines->fd >= 0)
        close(lines->fd);
    buffer_free(&lines->input);
}

enum hr_status lines_check(const char *path, bool is_binary, uint64_t *size, struct hr_error *err)
{
    struct stat file;
    bool is_stdin = strcmp(path, "-") == 0;
    if ((is_stdin ? fstat(STDIN_FILENO, &file) : stat(path, &file)) != 0 ||
        (!is_stdin && access(path, R_OK) != 0))
        return error_system(err, errno, "cannot read %s", path);
    if (S_ISDIR(file.st_mode))
        return error_system(err, EISDIR, "cannot read %s", path);
    *size = S_ISREG(file.st_mode) ? (uint64_t)file.st_size : UINT64_MAX;
    /* To open and close a FIFO would break its writer. */
    if (!S_ISREG(file.st_mode) || is_binary)
        return HR_OK;

    struct lines lines;
    uint8_t start[2] = {0};
    enum hr_status status = lines_open(&lines, path, is_binary, err);
    if (status == HR_OK && pread(lines.fd, start, sizeof start, 0) < 0)
        status = error_system(err, errno, "cannot read %s", lines.name);
    if (status == HR_OK && refuse_utf16((struct bytes){start, sizeof start}, err) != HR_OK) {
        error_prefix(err, "%s", lines.name);
        status = HR_MALFORMED;
    }
    lines_close(&lines);
    return status;
}

enum hr_status lines_read(struct lines *lines, int timeout_ms, size_t *size, struct hr_error *err)
{
    struct buffer *input = &lines->input;
    *size = 0;
    if (lines->taken > 0) {
        input->size -= lines->taken;
        memmove(input->data, input->data + lines->taken, input->size);
        lines->searched -= lines->taken;
        lines->taken = 0;
    }
    if (!buffer_reserve(input, READ_BYTES))
        return error_no_memory(err);
    int ready = poll(&(struct pollfd){lines->fd, POLLIN, 0}, 1, timeout_ms);
    if (ready == 0)
        return HR_OK;
    ssize_t got = ready > 0 ? read(lines->fd, input->data + input->size, READ_BYTES) : -1;
    if (got < 0 && errno != EINTR && errno != EAGAIN)
        return error_system(err, errno, "cannot read %s", lines->name);
    lines->has_ended = got == 0;
    *size = (size_t)MAX(got, 0);
    input->size += *size;
    return HR_OK;
}

struct bytes lines_trim(struct bytes line)
{
    /* On any line, as files that have been joined keep theirs. */
    if (starts_with(line, "\xef\xbb\xbf"))
        line = (struct bytes){line.data + 3, line.size - 3};
    while (line.size > 0 && line.data[line.size - 1] == '\r')
        line.size--;
    return line;
}

/* Whether all bytes are from 1 to 127, which spares most lines the slower checks. */
static bool is_plain(struct bytes line)
{
    const uint64_t ones = UINT64_MAX / 255;
    uint64_t seen = 0;
    size_t at = 0;
    for (; at + 8 <= line.size; at += 8)
        seen |= load_u64(line.data + at) | (load_u64(line.data + at) - ones);
    for (; at < line.size; at++)
        seen |= line.data[at] | (line.data[at] - 1U);
    return (seen & ones * 0x80) == 0;
}

static enum hr_status check_text(struct lines *lines, struct bytes line, bool has_lf,
                                 struct hr_error *err)
{
    bool plain = is_plain(line);
    if (!plain && lines->number == 1 && refuse_utf16(line, err) != HR_OK)
        return HR_MALFORMED;
    if (!plain && memchr(line.data, '\0', line.size) != NULL)
        return error_set(err, HR_MALFORMED,
                         "it has a NUL byte, as UTF-16 and compressed files do; convert the input "
                         "to UTF-8, or keep its bytes with --binary");
    if (lines->number == 1 && !has_lf && memchr(line.data, '\r', line.size) != NULL)
        return error_set(
            err, HR_MALFORMED,
            "the lines seem to end in CR alone; convert them with `tr '\\r' '\\n'`, or "
            "send all as one message with --binary");
    if (!plain && !text_is_utf8(line) && lines->not_utf8_count++ == 0)
        lines->first_not_utf8 = lines->number;
    return HR_OK;
}

enum hr_status lines_take(struct lines *lines, struct bytes *out, struct hr_error *err)
{
    const struct buffer *input = &lines->input;
    if (lines->taken == input->size)
        return HR_NO_MESSAGE;
    const uint8_t *lf = memchr(input->data + lines->searched, '\n', input->size - lines->searched);
    lines->searched = lf != NULL ? (size_t)(lf - input->data) : input->size;
    struct bytes line = {input->data + lines->taken, lines->searched - lines->taken};
    bool is_too_long = line.size > LINE_BYTES_MAX + TRIMMED_BYTES_MAX;
    if (lf == NULL && !lines->has_ended && !is_too_long)
        return HR_NO_MESSAGE;
    lines->searched += lf != NULL;
    lines->taken = lines->searched;
    lines->number++;

    *out = lines->is_binary ? line : lines_trim(line);
    enum hr_status status = lines->is_binary ? HR_OK : check_text(lines, *out, lf != NULL, err);
    if (status == HR_OK && (is_too_long || out->size > LINE_BYTES_MAX))
        status = error_set(err, HR_TOO_LARGE, "it is longer than a message can be, %d bytes",
                           LINE_BYTES_MAX);
    if (status != HR_OK)
        lines_blame(lines, err);
    return status;
}

void lines_blame(const struct lines *lines, struct hr_error *err)
{
    error_prefix(err, "%s, line %" PRIu64, lines->name, lines->number);
}
