/* Logs with a row for each reading: its time, the sensor's name and the value. */
#pragma once

#include "base/names.h"
#include "data/table.h"

/* Where a table has no column for some of the `wanted` headers, but a column has them as labels, each label
 * becomes a column. Only a request can tell: "t, run, y" has the same shape, and means trajectories. */
bool spread_long_logs(Arena *arena, Names wanted, DataSource *data, Error *error);
