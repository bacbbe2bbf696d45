/* The functions and tables that a request fits, as lists of parameters. */
#pragma once

#include "learner/request.h"

/* Puts the weights of the functions and tables that `fit` names in their place. start_from becomes a model
 * that has them all, as variable ones, and the system must then be compiled with it. Errors' paths start in
 * `fit`. */
bool request_list_weights(Arena *arena, TrainRequest *request, Error *error);
