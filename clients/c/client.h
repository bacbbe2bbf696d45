/* What a client holds. client.c sets it up, and call.c uses it. */
#pragma once

#include <curl/curl.h>

#include "costate_client.h"

struct CostateClient {
    CURL *curl;
    char *address;    /* as the user gave it, less any slashes at its end */
    const char *base; /* what paths are appended to */
    int timeout_ms;
    char cause[CURL_ERROR_SIZE];

    /* The last reply's body. Its room is kept for the next. */
    char *body;
    size_t size, capacity;
};
