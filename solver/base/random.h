/* Seeded random numbers that are the same on every machine. */
#pragma once

#include <stdint.h>

/* Any value is a good seed: `Random random = {seed};`. */
typedef struct {
    uint64_t state;
} Random;

uint64_t random_bits(Random *random);
/* In [low, high). */
double random_uniform(Random *random, double low, double high);
/* From 0 to count - 1. */
int random_index(Random *random, int count);
double random_normal(Random *random);
