/* What the solver's tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "expr/map.h"
#include "plan/plan.h"

/* cmocka leaves a failed test by longjmp(), and does not say so. */
#undef fail
#define fail() (_fail(__FILE__, __LINE__), abort())

/* A test whose `*state` is a fresh arena. */
#define ARENA_TEST(test) cmocka_unit_test_setup_teardown(test, support_open_arena, support_close_arena)
int support_open_arena(void **state);
int support_close_arena(void **state);

/* Runs the tests once for each instruction set that this CPU has. */
#define RUN_ON_EVERY_SIMD_LEVEL(tests) support_run(tests, COUNT_OF(tests), true)
#define RUN_TESTS(tests) support_run(tests, COUNT_OF(tests), false)
int support_run(const struct CMUnitTest *tests, int count, bool every_level);

/* |actual - expected| <= tolerance * max(1, |expected|) */
#define assert_close(actual, expected, tolerance) \
    support_close(actual, expected, tolerance, #actual, __FILE__, __LINE__)
void support_close(double actual, double expected, double tolerance, const char *what, const char *file,
                   int line);
#define assert_contains(text, part) support_contains(text, part, __FILE__, __LINE__)
void support_contains(const char *text, const char *part, const char *file, int line);

/* A system in a compact form, a statement per line or per ';':
 *
 *   state x initial=1 final=0 min=-2 max=2 guess=0     control u min=-1 max=1
 *   state y min=0 penalty=5 final=1 target_price=9     control w rate=2
 *   parameter a=2     input d=0     define q: a*x      rate x: u - q       output y: x^2
 *   running: u^2      terminal: x^2     path: x + u <= 1    end: x >= 0
 *   algebraic z min=0 guess=1       equation: z^2 == x
 *   horizon min=1 max=5 guess=2     horizon 3     discrete
 */
SystemSpec support_spec(Arena *arena, const char *text);
/* The same, compiled; it must be valid. */
System *support_system(Arena *arena, const char *text);
Scenario support_scenario(Arena *arena, const char *text);

/* The request must be valid; the plan may have failed. */
Plan support_plan(Arena *arena, const PlanRequest *request, const Monitor *monitor);

/* A network with random numbers in every optional part, for all of a system's states, controls and inputs. */
Model *support_network(Arena *arena, const System *system, int width, Activation activation, Random *random);

/* Rows of uniform random numbers. */
double **support_random_rows(Arena *arena, int count, int lanes, double low, double high, Random *random);

/* Checks a map's Jacobian and Hessian, zeros and constants included, against central differences at random
 * points whose inputs lie between `low` and `high`. */
void support_check_derivatives(Arena *arena, const Map *map, double low, double high);
