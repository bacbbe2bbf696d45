/* A finite covariance for parameters of which the data tells only combinations. */
#pragma once

#include "fit/estimate.h"

/* Of those that `covariance` calls unidentifiable (see fit/uncertainty.h), as few as possible are held, with
 * no variance. The others then carry the uncertainty of what the data does tell, such as a product. NULL if
 * the covariance is not known. */
const double *identifiable_covariance(Arena *arena, const Flow *flow, const Estimate *estimate,
                                      const double *covariance, const Monitor *monitor);
