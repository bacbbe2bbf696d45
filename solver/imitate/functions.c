#include "imitate/functions.h"

#include "train/parametric.h"
#include "train/train.h"

bool imitate_with_functions(Arena *arena, const TrainRequest *request, Gradient gradient,
                            const Monitor *monitor, Imitation *result, Error *error) {
    if (!request_fits_functions(request))
        return imitate(arena, request, gradient, monitor, result, error);
    Records *records = NEW(arena, Records, 1);
    if (!train_read_data(arena, request, records, error) ||
        !imitate(arena, parametric_start_functions(arena, request, records, monitor), gradient, monitor,
                 result, error))
        return false;
    const Monitor cancellable = monitor_extended(monitor, 1);
    parametric_fold_functions(arena, records, &cancellable, &result->model);
    return true;
}
