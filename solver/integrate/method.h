/* The ways to integrate, and to hold a control between the nodes. */
#pragma once

typedef enum { INTEGRATOR_RK4, INTEGRATOR_ADAPTIVE, INTEGRATOR_COUNT } Integrator;
typedef enum { HOLD_ZERO, HOLD_COUNT } Hold;

extern const char *const INTEGRATOR_NAMES[INTEGRATOR_COUNT];
extern const char *const HOLD_NAMES[HOLD_COUNT];
