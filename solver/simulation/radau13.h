/* The implicit Radau IIA method with seven stages and order 13, as in Hairer and Wanner, "Stiff differential
 * equations solved by Radau methods" (1999). Its stages fill a block of lanes, so they cost little more than
 * one. */
#pragma once

#include "base/simd.h"
#include "simulation/method.h"

SIMD_DECLARE(const IvpMethod, RADAU13);
