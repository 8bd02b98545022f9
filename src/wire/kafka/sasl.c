#include "wire/kafka/sasl.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/base64.h"
#include "base/text.h"

static enum hr_status refuse_other_identity(struct hr_error *err)
{
    return error_set(err, HR_MALFORMED,
                     "the authorization identity must be empty, or the user's own name");
}

enum hr_status sasl_read_plain(struct bytes token, struct bytes *username, struct bytes *password,
                               struct hr_error *err)
{
    struct bytes identity = text_cut(&token, '\0');
    *username = text_cut(&token, '\0');
    *password = token;
    if (username->size == 0 || token.size == 0 || memchr(token.data, '\0', token.size) != NULL)
        return error_set(err, HR_MALFORMED,
                         "PLAIN needs a user's name and a password, each after a zero byte");
    return identity.size == 0 || bytes_equal(identity, *username) ? HR_OK
                                                                  : refuse_other_identity(err);
}

static bool take_prefix(struct bytes *text, struct bytes prefix)
{
    if (text->size < prefix.size || !bytes_equal((struct bytes){text->data, prefix.size}, prefix))
        return false;
    *text = (struct bytes){text->data + prefix.size, text->size - prefix.size};
    return true;
}

static bool take_word(struct bytes *text, const char *word)
{
    return take_prefix(text, bytes_of_text(word));
}

/* Takes the next attribute, and gives its value. That is empty unless it begins with `label`. */
static struct bytes take_attribute(struct bytes *text, const char *label)
{
    struct bytes attribute = text_cut(text, ',');
    return take_word(&attribute, label) ? attribute : (struct bytes){0};
}

static void put(struct buffer *out, const char *label, struct bytes value)
{
    buffer_put(out, label, strlen(label));
    buffer_put(out, value.data, value.size);
}

static void put_base64(struct buffer *out, const char *label, struct bytes value)
{
    buffer_put(out, label, strlen(label));
    if (buffer_reserve(out, BASE64_CAPACITY(value.size)))
        out->size += base64_encode(value, BASE64_STANDARD, (char *)out->data + out->size);
}

static bool unescape_name(struct bytes name, struct buffer *out)
{
    /* All at once, so that growing leaves no copy: it may be a password, in the wrong place. */
    bool has_room = buffer_reserve(out, name.size);
    while (has_room && name.size > 0) {
        uint8_t next = name.data[0];
        if (take_word(&name, "=2C"))
            next = ',';
        else if (next != '=' && next != '\0')
            name = (struct bytes){name.data + 1, name.size - 1};
        else if (!take_word(&name, "=3D"))
            return false;
        buffer_put_u8(out, next);
    }
    return true;
}

static bool is_nonce(struct bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] <= ' ' || text.data[i] > '~')
            return false;
    return text.size > 0;
}

static enum hr_status check_memory(const struct scram_exchange *exchange, struct hr_error *err)
{
    bool failed = exchange->username.failed || exchange->transcript.failed ||
                  exchange->binding.failed || exchange->nonce.failed;
    return failed ? error_no_memory(err) : HR_OK;
}

enum hr_status scram_read_first(struct scram_exchange *exchange, struct bytes token,
                                struct hr_error *err)
{
    struct bytes rest = token;
    if (take_word(&rest, "p="))
        return error_set(err, HR_MALFORMED, "SCRAM's channel binding is not offered");
    bool has_header = take_word(&rest, "n,") || take_word(&rest, "y,");
    struct bytes identity = text_cut(&rest, ',');
    struct bytes bare = rest;
    struct bytes name = take_attribute(&rest, "n=");
    struct bytes nonce = take_attribute(&rest, "r="); /* extensions may follow, and are optional */
    if (!has_header || name.size == 0 || !is_nonce(nonce) ||
        !unescape_name(name, &exchange->username))
        return error_set(err, HR_MALFORMED, "SCRAM's first message is not n,,n=NAME,r=NONCE");
    if (identity.size > 0 && !(take_word(&identity, "a=") && bytes_equal(identity, name)))
        return refuse_other_identity(err);
    put_base64(&exchange->binding, "", (struct bytes){token.data, token.size - bare.size});
    put(&exchange->transcript, "", bare);
    put(&exchange->nonce, "", nonce);
    exchange->client_nonce_size = nonce.size;
    return check_memory(exchange, err);
}

enum hr_status scram_write_first(struct scram_exchange *exchange, struct bytes nonce,
                                 struct bytes salt, uint32_t iterations, struct bytes *token,
                                 struct hr_error *err)
{
    char count[sizeof "4294967295"];
    (void)snprintf(count, sizeof count, "%" PRIu32, iterations);
    struct buffer *transcript = &exchange->transcript;
    size_t start = transcript->size + 1;
    put(&exchange->nonce, "", nonce);
    put(transcript, ",r=", buffer_bytes(&exchange->nonce));
    put_base64(transcript, ",s=", salt);
    put(transcript, ",i=", bytes_of_text(count));
    enum hr_status status = check_memory(exchange, err);
    if (status == HR_OK)
        *token = (struct bytes){transcript->data + start, transcript->size - start};
    return status;
}

/* Older releases of librdkafka send their own part twice. */
static bool repeats_nonce(const struct scram_exchange *exchange, struct bytes nonce)
{
    struct bytes whole = buffer_bytes(&exchange->nonce);
    return bytes_equal(nonce, whole) ||
           (take_prefix(&nonce, (struct bytes){whole.data, exchange->client_nonce_size}) &&
            bytes_equal(nonce, whole));
}

enum hr_status scram_read_last(struct scram_exchange *exchange, struct bytes token,
                               struct hr_error *err)
{
    const uint8_t *comma = token.size > 0 ? memrchr(token.data, ',', token.size) : NULL;
    struct bytes before = {token.data, comma != NULL ? (size_t)(comma - token.data) : 0};
    struct bytes proof = token;
    if (!take_prefix(&proof, before) || !take_word(&proof, ",p=") ||
        !base64_decode(proof, BASE64_STANDARD, exchange->proof, sizeof exchange->proof,
                       &exchange->proof_size))
        return error_set(err, HR_MALFORMED, "SCRAM's last message does not end in a proof");
    struct bytes rest = before;
    if (!bytes_equal(take_attribute(&rest, "c="), buffer_bytes(&exchange->binding)))
        return error_set(err, HR_MALFORMED, "SCRAM's last message does not repeat the header");
    if (!repeats_nonce(exchange, take_attribute(&rest, "r=")))
        return error_set(err, HR_MALFORMED, "SCRAM's last message does not repeat the nonce");
    put(&exchange->transcript, ",", before);
    return check_memory(exchange, err);
}

void scram_write_last(struct bytes signature, struct buffer *token)
{
    put_base64(token, "v=", signature);
}

void scram_exchange_free(struct scram_exchange *exchange)
{
    struct buffer *buffers[] = {&exchange->username, &exchange->transcript, &exchange->binding,
                                &exchange->nonce};
    for (size_t i = 0; i < ARRAY_LENGTH(buffers); i++) {
        if (buffers[i]->size > 0)
            explicit_bzero(buffers[i]->data, buffers[i]->size);
        buffer_free(buffers[i]);
    }
    explicit_bzero(exchange, sizeof *exchange);
}
