/* The chain rule: passes over a composition that put its values, tangents and adjoints on a tape. Both a
 * composed map's own derivatives and a Pullback are made of these passes. */
#pragma once

#include "expr/compose_record.h"
#include "expr/tape.h"

typedef struct {
    const Composer *composer;
    TapeBuilder *builder; /* its first inputs are the composition's */
    int directions;
    Value *calls;    /* per link: the first result of its map's `differentiate`, or VALUE_ZERO as yet */
    Value *values;   /* per wire */
    Value *tangents; /* per wire, one for each direction */
    struct AdjointTerm **terms; /* per wire: what its adjoint has gathered so far */
} Chain;

Chain chain_begin(const Composer *composer, int tape_inputs, int directions);

/* Finds the values. If `differentiated`, they come from the maps' `differentiate`, which at order 2 a
 * backward pass must already have called. */
void chain_values(Chain *chain, bool differentiated);
/* Finds the tangents from those of the inputs. With a `hessian`, it also adds up the lower triangle of the
 * second derivatives in the directions. */
void chain_tangents(const Chain *chain, Value *hessian);
/* Has the next backward pass add the product of the Hessian with the only direction. */
void chain_seed_curvature(const Chain *chain);
/* The backward pass, from the outputs' adjoints, which are consecutive values. Returns every wire's but the
 * inputs'. A map that is not yet differentiated is so now, weighted by its outputs' adjoints. */
Value *chain_adjoints(const Chain *chain, Value first_seed, int outputs);
/* Sums what a wire's adjoint has gathered, and clears it for the next pass. */
Value chain_take_adjoint(const Chain *chain, Wire wire);

/* Fills in a composed map's kernels and patterns. */
void chain_compile(Map *map);
