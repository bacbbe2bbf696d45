#include "http/digest.h"

#include <gnutls/crypto.h>

enum { SHA256_BYTES = 32, HEX_SIZE = 2 * SHA256_BYTES + 1 };

const char *digest_of(const Text *text) {
    unsigned char digest[SHA256_BYTES];
    char *hex = RESERVE(text->arena, char, HEX_SIZE);
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, text->size ? text->bytes : "", text->size, digest) != 0 ||
        gnutls_hex_encode(&(gnutls_datum_t){digest, sizeof digest}, hex, &(size_t){HEX_SIZE}) != 0)
        arena_raise(text->arena, ERROR_RESOURCE, "GnuTLS cannot hash with SHA-256");
    return hex;
}
