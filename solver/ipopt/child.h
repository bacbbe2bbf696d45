/* Ipopt runs in a process of its own, since it can crash, exit or hang, and is not safe under threads.
 *
 * Its program is built into this library. A process serves one solve at a time, and a few are kept between
 * solves. None outlives its parent. If one dies or cannot start, these calls raise ERROR_CRASHED. */
#pragma once

#include "base/arena.h"
#include "base/monitor.h"

typedef struct IpoptChild IpoptChild;

/* It is the caller's until the arena is rewound. That has `bytes` set aside for it already, and is charged
 * for any more that it takes. */
IpoptChild *ipopt_child_take(Arena *arena, const Monitor *monitor, size_t bytes);

/* False if the monitor has stopped, and the process is too busy to hear of it. */
bool ipopt_child_send(IpoptChild *child, const void *bytes, size_t size);
bool ipopt_child_receive(IpoptChild *child, void *bytes, size_t size);

/* It has finished its task, and may serve another. Without this it is killed. */
void ipopt_child_keep(IpoptChild *child);
