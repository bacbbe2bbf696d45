/* The numbers below a count, in disjoint sets that can be joined. */
#pragma once

#include "base/arena.h"

typedef struct {
    int *parents;
    int count;
} Partition;

/* Each is on its own at first. */
Partition partition_create(Arena *arena, int count);
void partition_join(Partition partition, int a, int b);
/* The least member of its set. */
int partition_first(Partition partition, int member);
/* Per member, the number of its set. The sets are in the order of their least members. */
int *partition_number(Arena *arena, Partition partition, int *sets);
