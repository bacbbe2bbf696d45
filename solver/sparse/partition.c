#include "sparse/partition.h"

#include "base/numbers.h"

Partition partition_create(Arena *arena, int count) {
    const Partition partition = {RESERVE(arena, int, count), count};
    for (int i = 0; i < count; i++)
        partition.parents[i] = i;
    return partition;
}

int partition_first(Partition partition, int member) {
    int *parents = partition.parents;
    while (parents[member] != member) {
        parents[member] = parents[parents[member]];
        member = parents[member];
    }
    return member;
}

void partition_join(Partition partition, int a, int b) {
    a = partition_first(partition, a);
    b = partition_first(partition, b);
    partition.parents[max_int(a, b)] = min_int(a, b);
}

int *partition_number(Arena *arena, Partition partition, int *sets) {
    int *numbers = RESERVE(arena, int, partition.count);
    *sets = 0;
    for (int i = 0; i < partition.count; i++) {
        const int first = partition_first(partition, i);
        numbers[i] = first == i ? (*sets)++ : numbers[first];
    }
    return numbers;
}
