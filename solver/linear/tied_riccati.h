/* A linear-quadratic problem that falls into parts but for its ties, in time linear in the number of parts.
 *
 * One part is the hub, and the ties join each of the others to it at the first nodes. Each part has a Riccati
 * recursion of its own. Eliminating the others leaves a Schur complement in the hub's tied values alone. */
#pragma once

#include "linear/riccati.h"
#include "nlp/program.h"

typedef struct TiedRiccati TiedRiccati;

/* The problem has only its rows, which are those of this program. Past the ties' nodes, what joins the parts
 * is taken to be zero. NULL if there are no ties, or if one recursion for the whole would be as quick. */
TiedRiccati *tied_riccati_create(Arena *arena, const Riccati *problem, const Program *program);

/* As riccati_factor() and riccati_solve(). */
bool tied_riccati_factor(const TiedRiccati *tied);
void tied_riccati_solve(const TiedRiccati *tied);
