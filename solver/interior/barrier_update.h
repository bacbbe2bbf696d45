/* Choosing the barrier parameter, mu. While steps are full, Mehrotra's predictor shows how far it can fall.
 * Otherwise it stays until its own problem is solved (Fiacco and McCormick). */
#pragma once

#include "interior/step.h"

KktError interior_error(const Interior *interior, BarrierMeasures measures);
double interior_error_at(KktError error, double mu);
double interior_least_mu(const Interior *interior);
/* After factoring: sets mu, and returns what the step should aim at. */
Centering interior_update_mu(Interior *interior, KktError error);
