/* The page at /, and the files that it loads from /static/. */
#pragma once

#include "http/exchange.h"

Handler get_page_file;
