/* Asking a policy for a control. Policies are listed, read and deleted as any documents are. */
#pragma once

#include "http/exchange.h"

Handler ask_policy;
