/* Feasibility restoration. When the line search fails, a second instance of the method, the restorer,
 * minimises the violation of the program's elastic form until the main problem's filter accepts the point. */
#pragma once

#include "interior/line_search.h"

void restoration_create(Interior *interior);
/* Starts the restorer from the present point, creating it if need be. */
void restoration_start(Interior *interior);
bool restoration_is_done(const Interior *restorer);
/* Moves to the restorer's point. */
void restoration_finish(Interior *interior);
/* Sets the elastic variables and their multipliers to the best values for the others. */
void interior_center_elastic(Interior *interior);
