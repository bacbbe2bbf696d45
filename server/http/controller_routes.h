/* /v1/controllers. list_documents() serves their list. */
#pragma once

#include "http/exchange.h"

Handler post_controller, get_controller, delete_controller, step_controller;
Exclusion exclude_steps;
