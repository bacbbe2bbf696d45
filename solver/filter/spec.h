/* What a controller's estimator is told. */
#pragma once

typedef enum { ESTIMATOR_KALMAN, ESTIMATOR_MOVING_HORIZON, ESTIMATOR_KIND_COUNT } EstimatorKind;

/* Zero is the default of every option. Any array may be NULL, and NAN in one asks for the default. */
typedef struct {
    EstimatorKind kind;
    int window;                /* of a moving horizon: how many steps it looks back */
    double *measurement_noise; /* standard deviations: per state, then per output */
    double *process_noise;     /* per state: how far it strays from the model in unit time */
    /* What else to estimate, by the system's symbols: an offset to a state's rate, an offset to a control, or
     * a setting's value. 0 for no; otherwise how far it drifts in unit time. */
    double *disturbances;
    double *initial_uncertainty; /* by symbol: the standard deviation of its first estimate */
} EstimatorSpec;
