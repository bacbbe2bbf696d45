/* The limits of the API that a client needs to know too. The rest are in server/bounds.h. */
#pragma once

enum { MAX_BODY_BYTES = 64 << 20 };
