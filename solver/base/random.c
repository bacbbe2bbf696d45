#include "base/random.h"

#include <math.h>

/* SplitMix64 (Steele, Lea and Flood 2014). */
uint64_t random_bits(Random *random) {
    uint64_t bits = random->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

double random_uniform(Random *random, double low, double high) {
    return low + (high - low) * 0x1p-53 * (double)(random_bits(random) >> 11);
}

int random_index(Random *random, int count) {
    return (int)(random_bits(random) % (uint64_t)count);
}

double random_normal(Random *random) {
    const double radius = sqrt(-2 * log(1 - random_uniform(random, 0, 1)));
    return radius * cos(random_uniform(random, 0, 2 * M_PI));
}
