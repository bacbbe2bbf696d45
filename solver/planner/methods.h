/* The methods that a plan may name, and what each can do. */
#pragma once

#include "derived/transcription.h"
#include "indirect/indirect.h"

typedef enum {
    METHOD_MULTIPLE_SHOOTING,
    METHOD_SINGLE_SHOOTING,
    METHOD_TRAPEZOIDAL,
    METHOD_HERMITE_SIMPSON,
    METHOD_SWEEP,
    METHOD_MSA,
    METHOD_LQR,
    METHOD_NEURAL_CONTROL,
    METHOD_HJB,
    METHOD_COUNT
} Method;
typedef struct {
    const char *name;
    const IntegratorType *collocation; /* its rule, if it is collocation */
    IndirectMethod *indirect;          /* NULL if it hands a program to a solver */
    bool one_segment;                  /* only the controls are variables */
    bool sparse; /* every state is a variable of the shooting's own program, or of its segments */
    /* The rest is for the indirect methods. */
    bool discrete;    /* it takes discrete time */
    bool constrained; /* it takes targets and constraints */
    bool linear;      /* it takes only linear-quadratic problems, and keeps to no model's range */
    bool backwards;   /* it integrates the states backwards */
    bool box;         /* it finds a policy for a box of states */
} MethodType;

extern const MethodType METHODS[METHOD_COUNT];
