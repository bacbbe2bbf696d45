/* libcostate: plans, simulations, training and controllers, without the daemon.
 *
 * Call runtime_start() once. Everything else allocates from an Arena, inside arena_try(). */
#pragma once

#include "base/runtime.h"
#include "base/version.h"
#include "integrate/simulate.h"
#include "learn/explore.h"
#include "learn/imitate.h"
#include "learn/predict.h"
#include "learn/sample.h"
#include "learn/train.h"
#include "mpc/closed_loop.h"
#include "mpc/controller.h"
#include "plan/plan.h"
