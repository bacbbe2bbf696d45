/* The relaxation of controls with a few values, by outer convexification (Sager, 2005).
 *
 * Between its values, a term such as u^2 or sin(u) means nothing, and may have minima of its own. So each
 * becomes the weighted sum of what it is at the values, which is what fast switching would give. At the
 * values nothing changes. The control stays, as their weighted mean. Each value but the outer two gets a
 * further control for its weight; see Variable.first_weight. */
#pragma once

#include "model/scenario.h"

/* Unless it `may_add` controls, those with over two values are left as they are. */
Scenario convexify(Arena *arena, const Scenario *scenario, bool may_add);
