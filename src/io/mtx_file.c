#include "io/formats.h"

#include "io/fields.h"
#include "io/rows.h"
#include "io/text_file.h"

#include <glib.h>
#include <inttypes.h>

static const char *skip_spaces(const char *text) {
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

/* Returns where the next field starts, or NULL, as it does when it is given NULL. */
static const char *parse_count(const char *text, int64_t *count) {
    if (!text || !ca_is_digit(*text))
        return NULL;
    for (*count = 0; ca_is_digit(*text); text++)
        *count = ca_min(10 * *count + (*text - '0'), INT64_MAX / 16);
    return !*text || *text == ' ' || *text == '\t' ? skip_spaces(text) : NULL;
}

static ca_status read_header(ca_lines *lines, ca_matrix_market *matrix) {
    char *line;
    int64_t number;
    CA_TRY(ca_lines_one(lines, &line, &number));
    if (!line || !g_regex_match_simple("^" CA_MATRIX_MARKET "\\s+matrix\\s+coordinate\\s+"
                                       "(integer|unsigned-integer|real|double|pattern)\\s+general",
                                       line, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        return ca_fail(matrix->error,
                       "%s: line 1 is not '%s matrix coordinate integer general', nor that with "
                       "'real'",
                       matrix->path, CA_MATRIX_MARKET);
    matrix->is_pattern = g_regex_match_simple("pattern", line, G_REGEX_CASELESS | G_REGEX_RAW, 0);
    while (line && (*line == '%' || !*skip_spaces(line)))
        CA_TRY(ca_lines_one(lines, &line, &number));
    const char *at = parse_count(line ? skip_spaces(line) : NULL, &matrix->rows);
    at = parse_count(parse_count(at, &matrix->cols), &matrix->stored);
    if (!at || *at)
        return ca_fail(matrix->error,
                       "%s: line %" PRId64 " should give the numbers of rows, columns and entries",
                       matrix->path, number);
    return CA_OK;
}

ca_status ca_matrix_market_open(const char *path, ca_error *error, ca_matrix_market *matrix) {
    CA_ARENA(scratch, error);
    ca_lines *lines;
    *matrix = (ca_matrix_market){path, .error = error};
    CA_TRY(ca_lines_open(&scratch, path, &lines));
    return read_header(lines, matrix);
}

/* In place of a cell's number within the request. */
enum { UNWANTED = -1, NO_ENTRY = -2, MALFORMED = -3, OUT_OF_RANGE = -4 };

typedef struct {
    int32_t cell, gene;
    float value;
} entry;

static entry parse_entry(const ca_matrix_market *matrix, const ca_row_request *request,
                         const char *line) {
    int64_t row, column;
    line = skip_spaces(line);
    const char *at = parse_count(parse_count(line, &row), &column);
    if (!at)
        return (entry){.cell = !*line || *line == '%' ? NO_ENTRY : MALFORMED};
    if (row < 1 || row > matrix->rows || column < 1 || column > matrix->cols)
        return (entry){.cell = OUT_OF_RANGE};
    const int64_t cell = (matrix->cells_in_rows ? row : column) - 1 - request->first;
    if (cell < 0 || cell >= request->count)
        return (entry){.cell = UNWANTED};
    entry found = {(int32_t)cell, (int32_t)(matrix->cells_in_rows ? column : row) - 1, 1};
    if (matrix->blocks) {
        if (!(matrix->blocks >> (found.gene / matrix->genes) & 1))
            return (entry){.cell = UNWANTED};
        found.gene %= (int32_t)matrix->genes;
    }
    if (!matrix->is_pattern)
        at = ca_parse_number(at, '.', &found.value);
    return at && !*skip_spaces(at) ? found : (entry){.cell = MALFORMED};
}

/* One pass over a file. */
typedef struct {
    const ca_matrix_market *matrix;
    const ca_row_request *request;
    ca_entries *entries;
    int64_t seen;
} reading;

enum { TASK_LINES = 2048 };

static ca_status read_batch(void *state, ca_line_batch batch) {
    reading *job = state;
    const ca_matrix_market *matrix = job->matrix;
    const ca_row_request *request = job->request;
    CA_ARENA(scratch, matrix->error);
    entry *found;
    CA_NEW_UNSET(&scratch, found, batch.count);
#pragma omp taskloop grainsize(TASK_LINES)
    for (int64_t at = 0; at < batch.count; at++)
        found[at] = parse_entry(matrix, request, batch.starts[at]);
    for (int64_t at = 0; at < batch.count; at++) {
        if (found[at].cell >= 0)
            CA_TRY(ca_entries_add(job->entries, found[at].cell, found[at].gene, found[at].value));
        else if (found[at].cell == MALFORMED)
            return ca_fail(matrix->error,
                           "%s: line %" PRId64 " is not a row, a column and a finite number",
                           matrix->path, batch.first + at);
        else if (found[at].cell == OUT_OF_RANGE)
            return ca_fail(matrix->error,
                           "%s: line %" PRId64 " has an index out of range for %" PRId64
                           " rows and %" PRId64 " columns",
                           matrix->path, batch.first + at, matrix->rows, matrix->cols);
        job->seen += found[at].cell != NO_ENTRY;
    }
    return CA_OK;
}

static ca_status read_entries(const ca_matrix_market *matrix, const ca_row_request *request,
                              ca_entries *entries) {
    CA_ARENA(scratch, matrix->error);
    ca_matrix_market again = *matrix;
    ca_lines *lines;
    reading job = {matrix, request, .entries = entries};
    CA_TRY(ca_lines_open(&scratch, matrix->path, &lines));
    CA_TRY(read_header(lines, &again));
    for (bool found_any = true; found_any && job.seen <= matrix->stored;)
        CA_TRY(ca_lines_visit(lines, read_batch, &job, &found_any));
    const int64_t seen = job.seen;
    if (seen != matrix->stored)
        return ca_fail(matrix->error, "%s: it has %s entries than the %" PRId64 " that it states%s",
                       matrix->path, seen < matrix->stored ? "fewer" : "more", matrix->stored,
                       seen < matrix->stored ? "; it is truncated" : "");
    return CA_OK;
}

ca_status ca_matrix_market_read(const ca_matrix_market *matrices, int count,
                                const ca_row_request *request) {
    if (request->count == 0)
        return CA_OK;
    CA_ARENA(scratch, matrices->error);
    ca_entries *entries;
    CA_TRY(ca_entries_new(&scratch, matrices->path, request, matrices->genes, &entries));
    for (int at = 0; at < count; at++)
        CA_TRY(read_entries(&matrices[at], request, entries));
    return ca_entries_deliver(entries, request->count);
}
