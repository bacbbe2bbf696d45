/* A system's table, as JSON. */
#pragma once

#include "format/fields.h"

FieldReader read_lookup_table; /* const LookupTable * */
