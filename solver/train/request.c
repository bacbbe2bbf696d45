#include "train/request.h"

const char *const OPTIMIZER_NAMES[OPTIMIZER_COUNT] = {
    "auto", "levenberg_marquardt", "adam", "sgd", "momentum", "nesterov"};
const char *const FOCUS_NAMES[FOCUS_COUNT] = {"auto", "data", "bounds"};

const char *minibatch_option_given(MinibatchOptions options) {
    return options.updates             ? "updates"
           : options.batch_size        ? "batch_size"
           : options.window            ? "window"
           : options.learning_rate > 0 ? "learning_rate"
                                       : NULL;
}
