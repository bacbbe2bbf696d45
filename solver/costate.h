/* libcostate: plans, simulations, training and controllers, without the daemon.
 *
 * Call runtime_start() once. Everything else allocates from an Arena, inside arena_try(). */
#pragma once

#include "base/runtime.h"
#include "base/version.h"
#include "compile/compile.h"
#include "controller/closed_loop.h"
#include "controller/controller.h"
#include "experiment/explore.h"
#include "experiment/sample.h"
#include "hybrid/curves.h"
#include "imitate/functions.h"
#include "plan/plan.h"
#include "report/predict.h"
#include "simulation/simulate.h"
#include "train/train.h"
