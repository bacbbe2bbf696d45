/* The blocks of the daemon's arenas: mapped from the kernel, and kept for the next request up to a fixed sum.
 *
 * Faulting fresh pages in costs more than a small plan. malloc() can keep them too, but only in each of its
 * many heaps, so a burst leaves the process large for good; and it has locks, which a thread of idle priority
 * may hold while a step waits. */
#pragma once

#include "base/arena.h"

extern const BlockSource SPARE_BLOCKS;
