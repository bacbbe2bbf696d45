/* How many cores this process may use. */
#pragma once

/* Those of its affinity, or as many as its control group's quota pays for; at least 1. */
int cores_available(void);
