/* How descent-ascent keeps the variables within their bounds. */
#pragma once

typedef enum {
    BOUNDING_PROJECTION,        /* steps as if there were none, and clips */
    BOUNDING_REPARAMETRISATION, /* steps in other variables, which map to the inside */
    BOUNDING_COUNT
} Bounding;
