/* The numbers of a matrix in text. */
#include "io/fields.h"
#include "io/formats.h"
#include "io/rows.h"
#include "io/text_file.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

static bool is_blank(const char *line, char delimiter) {
    while (*line == delimiter || *line == ' ' || *line == '"')
        line++;
    return !*line;
}

const char *ca_text_keys_end(const ca_text_matrix *matrix, const char *line) {
    const char *end = ca_field_end(line, matrix->delimiter);
    for (int key = 0; key < matrix->more_keys && *end; key++)
        end = ca_field_end(end + 1, matrix->delimiter);
    return end;
}

bool ca_text_is_row(const ca_text_matrix *matrix, const char *line) {
    if (is_blank(line, matrix->delimiter))
        return false;
    for (int key = 1; key < matrix->cell_key && *line; key++) {
        line = ca_field_end(line, matrix->delimiter);
        line += *line != '\0';
    }
    float id;
    return !matrix->cell_key || !ca_text_number(line, matrix->delimiter, &id) || id != 0;
}

static const char *skip_padding(const char *text, char delimiter) {
    while (*text == ' ' && delimiter != ' ')
        text++;
    return text;
}

/*
 * Decimal commas are taken where commas part no fields. But 1,234 may as well have a comma between
 * its thousands, unless semicolons show the custom.
 */
static const char *parse_with_comma(const char *start, const char *comma, char delimiter,
                                    float *value) {
    const char *end = ca_parse_number(start, ',', value);
    const bool may_be_thousands =
        end == comma + 4 && comma > start && comma - start <= 3 && *start != '0';
    return may_be_thousands && delimiter != ';' ? NULL : end;
}

const char *ca_text_number(const char *field, char delimiter, float *value) {
    const bool is_quoted = *field == '"';
    const char *start = skip_padding(field + is_quoted, delimiter);
    const char *end = ca_parse_number(start, '.', value);
    if (end && *end == ',' && (is_quoted || delimiter != ','))
        end = parse_with_comma(start, end, delimiter, value);
    end = end ? skip_padding(end, delimiter) : NULL;
    if (end && is_quoted)
        end = *end == '"' ? skip_padding(end + 1, delimiter) : NULL;
    return end && (*end == delimiter || !*end) ? end : NULL;
}

/* One line's non-zeros in the wanted columns. */
typedef struct {
    int64_t row; /* -1 for a line that is not wanted */
    int32_t *columns;
    float *values;
    int64_t count;
    const char *fault; /* the field where it went wrong, or NULL */
    int64_t fault_column;
} parsed_line;

/* One call of ca_text_matrix_read. */
typedef struct {
    const ca_text_matrix *matrix;
    const ca_row_request *request;
    int64_t first_row, end_row, first_column, end_column;
    int64_t rows, nonzeros; /* so far */
    ca_entries *entries;
    /* For the non-zeros of a batch. Memory that came and went would be split by the entries' pages.
     */
    ca_arena *arena;
    int32_t *columns;
    float *values;
    int64_t room;
} reading;

/* How many of the next four fields are a plain 0, with a delimiter after it. */
static int64_t count_zeros(const char *field, char delimiter) {
    uint64_t bytes;
    memcpy(&bytes, field, sizeof bytes);
    const uint64_t others =
        GUINT64_FROM_LE(bytes) ^ ((uint64_t)delimiter << 8 | '0') * 0x0001000100010001;
    return others ? __builtin_ctzll(others) / 16 : 4;
}

/* Whoever reads the last column checks that nothing follows it. */
static void parse_line(const reading *job, const char *line, const char *line_end,
                       parsed_line *parsed) {
    const char delimiter = job->matrix->delimiter;
    const char *at = ca_text_keys_end(job->matrix, line);
    int64_t column = 0, count = 0;
    for (; column < job->first_column && *at; column++)
        at = ca_field_end(at + 1, delimiter);
    for (; column < job->end_column && *at; column++) {
        for (int64_t zeros = 4; zeros == 4 && at + 8 < line_end && column + 4 < job->end_column;) {
            zeros = count_zeros(at + 1, delimiter);
            at += 2 * zeros;
            column += zeros;
        }
        float value;
        const char *end = ca_text_number(at + 1, delimiter, &value);
        if (!end)
            break;
        at = end;
        parsed->columns[count] = (int32_t)column;
        parsed->values[count] = value;
        count += value != 0;
    }
    parsed->count = count;
    parsed->fault_column = column;
    if (column < job->end_column || (column == job->matrix->cols && !is_blank(at, delimiter)))
        parsed->fault = at;
}

static ca_status refuse_line(const ca_text_matrix *matrix, int64_t number,
                             const parsed_line *parsed) {
    if (!*parsed->fault || parsed->fault_column == matrix->cols)
        return ca_fail(matrix->error,
                       "%s: line %" PRId64 " has %s than the %" PRId64
                       " numbers that the header names",
                       matrix->path, number, *parsed->fault ? "more" : "fewer", matrix->cols);
    const char *field = parsed->fault + 1;
    g_autofree char *shown =
        g_utf8_make_valid(field, ca_min(40, ca_field_end(field, matrix->delimiter) - field));
    return ca_fail(matrix->error,
                   "%s: line %" PRId64 " has '%s' in field %" PRId64 ", which should be a finite "
                   "number without thousands separators; labels go in a table for --obs",
                   matrix->path, number, shown, parsed->fault_column + 2 + matrix->more_keys);
}

static ca_status keep_line(reading *job, const parsed_line *parsed) {
    const int64_t first = job->request->first;
    for (int64_t at = 0; at < parsed->count; at++)
        CA_TRY(job->matrix->cells_in_rows
                   ? ca_entries_add(job->entries, parsed->row - first, parsed->columns[at],
                                    parsed->values[at])
                   : ca_entries_add(job->entries, parsed->columns[at] - first, (int32_t)parsed->row,
                                    parsed->values[at]));
    job->nonzeros += parsed->count;
    return CA_OK;
}

enum { TASKS = 32 };

/* A number takes two bytes with its delimiter, so each line has room at half its offset. */
static ca_status read_batch(void *state, ca_line_batch batch) {
    reading *job = state;
    const ca_text_matrix *matrix = job->matrix;
    CA_ARENA(scratch, matrix->error);
    const int64_t room = (batch.starts[batch.count] - batch.starts[0]) / 2 + 1;
    parsed_line *parsed;
    CA_NEW_UNSET(&scratch, parsed, batch.count);
    if (room > job->room) {
        job->room = room + room / 2;
        CA_NEW_UNSET(job->arena, job->columns, job->room);
        CA_NEW_UNSET(job->arena, job->values, job->room);
    }
    for (int64_t at = 0; at < batch.count; at++) {
        const int64_t offset = (batch.starts[at] - batch.starts[0]) / 2;
        const bool has_numbers =
            batch.first + at >= matrix->first_line && ca_text_is_row(matrix, batch.starts[at]);
        const bool is_wanted =
            has_numbers && job->rows >= job->first_row && job->rows < job->end_row;
        parsed[at] = (parsed_line){is_wanted ? job->rows : -1, job->columns + offset,
                                   .values = job->values + offset};
        job->rows += has_numbers;
    }
#pragma omp taskloop num_tasks(TASKS)
    for (int64_t at = 0; at < batch.count; at++)
        if (parsed[at].row >= 0)
            parse_line(job, batch.starts[at], batch.starts[at + 1], &parsed[at]);
    for (int64_t at = 0; at < batch.count; at++)
        CA_TRY(parsed[at].fault ? refuse_line(matrix, batch.first + at, &parsed[at])
                                : keep_line(job, &parsed[at]));
    return CA_OK;
}

ca_status ca_text_matrix_read(const ca_text_matrix *matrix, const ca_row_request *request) {
    if (request->count == 0)
        return CA_OK;
    CA_ARENA(scratch, matrix->error);
    const bool in_rows = matrix->cells_in_rows;
    const int64_t end = request->first + request->count;
    reading job = {matrix,
                   request,
                   .first_row = in_rows ? request->first : 0,
                   .end_row = in_rows ? end : matrix->rows,
                   .first_column = in_rows ? 0 : request->first,
                   .end_column = in_rows ? matrix->cols : end,
                   .arena = &scratch};
    ca_lines *lines;
    CA_TRY(ca_lines_open(&scratch, matrix->path, &lines));
    CA_TRY(ca_entries_new(&scratch, matrix->path, request, in_rows ? matrix->cols : matrix->rows,
                          &job.entries));
    while (job.rows < job.end_row) {
        bool found_any;
        CA_TRY(ca_lines_visit(lines, read_batch, &job, &found_any));
        if (!found_any)
            return ca_fail(matrix->error, "%s: it changed while it was read", matrix->path);
        CA_TRY(ca_lines_check_yield(lines, job.nonzeros));
        if (in_rows)
            CA_TRY(ca_entries_deliver(job.entries, ca_min(job.rows, end) - request->first));
    }
    return ca_entries_deliver(job.entries, request->count);
}
