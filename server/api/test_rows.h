/* What a training's result says of the rows that it was kept from. */
#pragma once

#include "common/text.h"
#include "train/test_rows.h"

/* These add "test" and "test_trajectories" to the open object. */
void write_test(Text *out, const TestResult *test);
void write_test_trajectories(Text *out, const TestResult *test, const bool *held);
