#include "net/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "net/tls_private.h"

enum { READ_AHEAD_SIZE = 68 * KIB }; /* four whole records */

enum hr_status tls_take_error(struct hr_error *err, const char *action, const char *object)
{
    unsigned long code = ERR_get_error();
    ERR_clear_error();
    if (ERR_SYSTEM_ERROR(code))
        return error_system(err, ERR_GET_REASON(code), "%s %s", action, object);
    const char *reason = ERR_reason_error_string(code);
    return error_set(err, HR_TLS, "%s %s: %s", action, object, reason != NULL ? reason : "failed");
}

static enum hr_status new_context(const SSL_METHOD *method, struct tls_context **out,
                                  struct hr_error *err)
{
    *out = calloc(1, sizeof **out);
    if (*out == NULL)
        return error_no_memory(err);
    pthread_mutex_init(&(*out)->lock, NULL);
    ERR_clear_error();
    SSL_CTX *ssl = (*out)->ssl = SSL_CTX_new(method);
    if (ssl == NULL)
        return tls_take_error(err, "set up", "TLS");
    SSL_CTX_set_min_proto_version(ssl, TLS1_2_VERSION);
    /* Frames carry their own length, so a missing close_notify cannot cut one short unseen. */
    SSL_CTX_set_options(ssl, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF |
                                 SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_mode(ssl, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE);
    SSL_CTX_set_read_ahead(ssl, 1);
    SSL_CTX_set_default_read_buffer_len(ssl, READ_AHEAD_SIZE);
    SSL_CTX_set_session_cache_mode(ssl, SSL_SESS_CACHE_OFF);
    return HR_OK;
}

static enum hr_status keep_context(struct tls_context *context, enum hr_status status,
                                   struct tls_context **out)
{
    if (status == HR_OK)
        *out = context;
    else
        tls_context_free(context);
    return status;
}

static enum hr_status configure_server(SSL_CTX *ssl, const char *certificate_file,
                                       const char *key_file, struct hr_error *err)
{
    /* An empty passphrase makes an encrypted key an error instead of a prompt. */
    SSL_CTX_set_default_passwd_cb_userdata(ssl, "");

    if (SSL_CTX_use_certificate_chain_file(ssl, certificate_file) != 1)
        return tls_take_error(err, "load the TLS certificate", certificate_file);
    if (SSL_CTX_use_PrivateKey_file(ssl, key_file, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(ssl) != 1)
        return tls_take_error(err, "load the TLS key", key_file);
    return HR_OK;
}

enum hr_status tls_context_for_server(const char *certificate_file, const char *key_file,
                                      struct tls_context **out, struct hr_error *err)
{
    struct tls_context *context = NULL;
    enum hr_status status = new_context(TLS_server_method(), &context, err);
    if (status == HR_OK)
        status = configure_server(context->ssl, certificate_file, key_file, err);
    return keep_context(context, status, out);
}

void tls_context_swap(struct tls_context *context, struct tls_context *fresh)
{
    pthread_mutex_lock(&context->lock);
    SSL_CTX *old = context->ssl;
    context->ssl = fresh->ssl;
    pthread_mutex_unlock(&context->lock);
    fresh->ssl = old;
}

uint64_t tls_context_expiry(struct tls_context *context)
{
    struct tm utc;
    pthread_mutex_lock(&context->lock);
    int result = ASN1_TIME_to_tm(X509_get0_notAfter(SSL_CTX_get0_certificate(context->ssl)), &utc);
    pthread_mutex_unlock(&context->lock);
    time_t seconds = result == 1 ? timegm(&utc) : 0;
    return seconds > 0 ? (uint64_t)seconds : 0;
}

/* Frees `memory`. */
static char *text_of(BIO *memory, bool is_written)
{
    char *data = NULL;
    long size = is_written ? BIO_get_mem_data(memory, &data) : 0;
    char *text = size > 0 ? strndup(data, (size_t)size) : NULL;
    BIO_free(memory);
    return text;
}

enum hr_status tls_context_export(const struct tls_context *context, char **chain, char **key,
                                  struct hr_error *err)
{
    STACK_OF(X509) *issuers = NULL;
    BIO *memory = BIO_new(BIO_s_mem());
    bool is_written = memory != NULL && SSL_CTX_get0_chain_certs(context->ssl, &issuers) == 1 &&
                      PEM_write_bio_X509(memory, SSL_CTX_get0_certificate(context->ssl)) == 1;
    for (int i = 0; is_written && i < sk_X509_num(issuers); i++)
        is_written = PEM_write_bio_X509(memory, sk_X509_value(issuers, i)) == 1;
    *chain = text_of(memory, is_written);

    memory = BIO_new(BIO_s_secmem());
    *key = text_of(memory, memory != NULL && PEM_write_bio_PrivateKey(
                                                 memory, SSL_CTX_get0_privatekey(context->ssl),
                                                 NULL, NULL, 0, NULL, NULL) == 1);
    if (*chain != NULL && *key != NULL)
        return HR_OK;
    tls_export_free(*chain);
    tls_export_free(*key);
    return tls_take_error(err, "copy", "the TLS certificate and key");
}

void tls_export_free(char *text)
{
    if (text != NULL)
        explicit_bzero(text, strlen(text));
    free(text);
}

static enum hr_status configure_client(struct tls_context *context, const char *name,
                                       const char *ca_file, bool verifies, struct hr_error *err)
{
    context->is_client = true;
    X509_VERIFY_PARAM *checks = SSL_CTX_get0_param(context->ssl);
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (X509_VERIFY_PARAM_set1_ip_asc(checks, name) != 1) {
        ERR_clear_error();
        context->server_name = strdup(name);
        if (context->server_name == NULL || X509_VERIFY_PARAM_set1_host(checks, name, 0) != 1)
            return tls_take_error(err, "set up TLS for", name);
    }
    if (!verifies)
        return HR_OK;
    SSL_CTX_set_verify(context->ssl, SSL_VERIFY_PEER, NULL);
    if (ca_file != NULL ? SSL_CTX_load_verify_file(context->ssl, ca_file) != 1
                        : SSL_CTX_set_default_verify_paths(context->ssl) != 1)
        return tls_take_error(err, "load the TLS authorities of",
                              ca_file != NULL ? ca_file : "the system");
    return HR_OK;
}

enum hr_status tls_context_for_client(const char *name, const char *ca_file, bool verifies,
                                      struct tls_context **out, struct hr_error *err)
{
    struct tls_context *context = NULL;
    enum hr_status status = new_context(TLS_client_method(), &context, err);
    if (status == HR_OK)
        status = configure_client(context, name, ca_file, verifies, err);
    return keep_context(context, status, out);
}

void tls_context_free(struct tls_context *context)
{
    if (context == NULL)
        return;
    SSL_CTX_free(context->ssl);
    pthread_mutex_destroy(&context->lock);
    free(context->server_name);
    free(context);
}
