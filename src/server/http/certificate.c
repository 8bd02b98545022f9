#include "server/http/certificate.h"

#include <gnutls/gnutls.h>
#include <stdlib.h>
#include <string.h>

struct http_certificate {
    unsigned references;
    gnutls_certificate_credentials_t credentials;
};

static gnutls_datum_t datum_of(char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

static enum hr_status load(struct http_certificate *certificate, char *chain, char *key,
                           struct hr_error *err)
{
    gnutls_datum_t chain_datum = datum_of(chain);
    gnutls_datum_t key_datum = datum_of(key);
    int result = gnutls_certificate_allocate_credentials(&certificate->credentials);
    if (result >= 0)
        result = gnutls_certificate_set_x509_key_mem(certificate->credentials, &chain_datum,
                                                     &key_datum, GNUTLS_X509_FMT_PEM);
    if (result < 0)
        return error_set(err, HR_TLS, "load the TLS certificate for HTTP: %s",
                         gnutls_strerror(result));
    return HR_OK;
}

enum hr_status http_certificate_copy(struct tls_context *tls, struct http_certificate **out,
                                     struct hr_error *err)
{
    struct http_certificate *certificate = calloc(1, sizeof *certificate);
    if (certificate == NULL)
        return error_no_memory(err);
    certificate->references = 1;
    char *chain = NULL;
    char *key = NULL;
    enum hr_status status = tls_context_export(tls, &chain, &key, err);
    if (status == HR_OK) {
        status = load(certificate, chain, key, err);
        tls_export_free(chain);
        tls_export_free(key);
    }
    if (status == HR_OK)
        *out = certificate;
    else
        http_certificate_release(certificate);
    return status;
}

struct http_certificate *http_certificate_give(struct http_certificate *certificate,
                                               struct MHD_Connection *connection)
{
    gnutls_session_t session =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    if (gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, certificate->credentials) < 0)
        return NULL;
    certificate->references++;
    return certificate;
}

void http_certificate_release(struct http_certificate *certificate)
{
    if (certificate == NULL || --certificate->references > 0)
        return;
    if (certificate->credentials != NULL)
        gnutls_certificate_free_credentials(certificate->credentials);
    free(certificate);
}
