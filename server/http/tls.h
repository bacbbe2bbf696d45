/* The certificate and key with which the daemon speaks HTTPS. */
#pragma once

#include <gnutls/gnutls.h>

#include "base/error.h"

/* PEM text, or NULL without TLS. */
typedef struct {
    gnutls_datum_t certificate, key;
} Tls;

/* Checks that the two belong together. Both paths may be NULL. Free it even if this fails. */
bool tls_load(const char *certificate_path, const char *key_path, Tls *tls, Error *error);
void tls_free(Tls *tls);
