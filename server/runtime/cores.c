#include "runtime/cores.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum { LINE = 1024 };

/* The first line of a file that starts with `prefix`, without its end. */
static bool find_line(const char *path, const char *prefix, char line[LINE]) {
    FILE *file = fopen(path, "re");
    bool found = false;
    while (file && !found && fgets(line, LINE, file))
        found = strncmp(line, prefix, strlen(prefix)) == 0;
    if (file)
        fclose(file);
    if (found)
        line[strcspn(line, "\n")] = 0;
    return found;
}

/* No quota is written as "max" or -1. */
static int cores_paid_for(double quota, double period) {
    return quota > 0 && period > 0 ? clamp_to_int(floor(quota / period), 1, INT_MAX) : INT_MAX;
}

/* The least of a version 2 group's and its parents'. */
static int unified_quota(void) {
    char group[LINE], line[LINE], path[2 * LINE];
    int least = INT_MAX;
    if (!find_line("/proc/self/cgroup", "0::", group))
        return least;
    for (char *end = strchr(group, 0); end; end = strrchr(group, '/')) {
        *end = 0;
        snprintf(path, sizeof path, "/sys/fs/cgroup%s/cpu.max", group + strlen("0::"));
        if (!find_line(path, "", line))
            continue;
        char *period;
        const double quota = strtod(line, &period);
        least = min_int(least, cores_paid_for(quota, strtod(period, NULL)));
    }
    return least;
}

/* Version 1, as a container sees it. */
static int legacy_quota(void) {
    char quota[LINE], period[LINE];
    return find_line("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "", quota) &&
                   find_line("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "", period)
               ? cores_paid_for(strtod(quota, NULL), strtod(period, NULL))
               : INT_MAX;
}

int cores_available(void) {
    cpu_set_t allowed;
    const int count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    return min_int(count, min_int(unified_quota(), legacy_quota()));
}
