#include "http/tls.h"

#include <errno.h>
#include <string.h>

static bool load(const char *path, gnutls_datum_t *text, Error *error) {
    return gnutls_load_file(path, text) == GNUTLS_E_SUCCESS ||
           error_set(error, ERROR_INVALID, "cannot read %s: %s", path, strerror(errno));
}

bool tls_load(const char *certificate_path, const char *key_path, Tls *tls, Error *error) {
    if (!certificate_path || !key_path)
        return certificate_path == key_path ||
               error_set(error, ERROR_INVALID, "TLS needs both --tls-cert and --tls-key");
    if (!load(certificate_path, &tls->certificate, error) || !load(key_path, &tls->key, error))
        return false;
    /* libmicrohttpd would only fail, without the reason. */
    gnutls_certificate_credentials_t credentials;
    int status = gnutls_certificate_allocate_credentials(&credentials);
    if (status == GNUTLS_E_SUCCESS) {
        status = gnutls_certificate_set_x509_key_mem(credentials, &tls->certificate, &tls->key,
                                                     GNUTLS_X509_FMT_PEM);
        gnutls_certificate_free_credentials(credentials);
    }
    return status >= 0 ||
           error_set(error, ERROR_INVALID, "%s and %s are not a PEM certificate and its key: %s",
                     certificate_path, key_path, gnutls_strerror(status));
}

void tls_free(Tls *tls) {
    gnutls_free(tls->certificate.data);
    gnutls_free(tls->key.data);
}
