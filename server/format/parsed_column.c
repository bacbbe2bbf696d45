#include "format/parsed_column.h"

#include "base/numbers.h"

/* Returns whether the convention mattered. */
static bool parse_under(const char **cells, int rows, CellParser *parse, int convention,
                        ParsedColumn *parsed) {
    double *values = parsed->values[convention];
    bool mattered = false;
    int row = 0;
    for (; row < rows; row++) {
        long double value = NAN;
        const CellFit fit = cell_is_missing(cells[row]) ? FITS_ALWAYS : parse(cells[row], convention, &value);
        mattered |= fit != FITS_ALWAYS;
        if (!fit)
            break;
        if (row == parsed->first_filled)
            parsed->starts[convention] = value;
        values[row] = parse == cell_number ? (double)value
                                           : sheet_round_time((double)(value - parsed->starts[convention]));
    }
    parsed->rows_read = max_int(parsed->rows_read, row);
    parsed->fitting |= (unsigned)(row == rows) << convention;
    return mattered;
}

ParsedColumn parse_column(const Interpreter *in, const char **cells, CellParser *parse, int conventions,
                          int stated) {
    const int rows = in->sheet->rows;
    ParsedColumn parsed = {0};
    while (parsed.first_filled < rows && cell_is_missing(cells[parsed.first_filled]))
        parsed.first_filled++;
    double *spare = NULL;
    for (int convention = 0, settled = -1; convention < conventions; convention++) {
        if (stated != CONVENTION_UNKNOWN && convention != stated)
            continue;
        if (settled >= 0) {
            parsed.values[convention] = parsed.values[settled];
            parsed.fitting |= 1U << convention;
            continue;
        }
        parsed.values[convention] = spare ? spare : RESERVE(in->arena, double, rows);
        if (!parse_under(cells, rows, parse, convention, &parsed))
            settled = convention;
        spare = parsed.fitting >> convention & 1U ? NULL : parsed.values[convention];
    }
    return parsed;
}

int row_in_doubt(const ParsedColumn *parsed, int rows) {
    const int first = first_convention(parsed->fitting);
    for (int row = 0; parsed->fitting >> first > 1 && row < rows; row++)
        for (int other = first + 1; other < MOST_CONVENTIONS; other++)
            if (parsed->fitting >> other & 1U &&
                islessgreater(parsed->values[first][row], parsed->values[other][row]))
                return row;
    return -1;
}
