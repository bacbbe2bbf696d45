/* /v1/controllers, but for the list, which is that of any documents. */
#pragma once

#include "http/exchange.h"

Handler post_controller, get_controller, delete_controller, step_controller;
