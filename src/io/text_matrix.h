/* A dense matrix in text, such as CSV: a header of names, then lines of a name and numbers. */
#ifndef CA_IO_TEXT_MATRIX_H
#define CA_IO_TEXT_MATRIX_H

#include "io/rows.h"

typedef struct {
    const char *path;
    ca_error *error;
    char delimiter;
    int64_t first_line; /* of numbers */
    int64_t rows, cols; /* of numbers */
    bool cells_in_rows;
    int more_keys; /* fields between a line's first and its numbers */
    int cell_key;  /* CosMx's field, from 1, in which 0 marks transcripts outside cells; or 0 */
} ca_text_matrix;

/* Whether a line below the header is one of the matrix's rows. */
bool ca_text_is_row(const ca_text_matrix *matrix, const char *line);

/* Where a line's last key ends. */
const char *ca_text_keys_end(const ca_text_matrix *matrix, const char *line);

/* Reads a whole field as a number, quoted or not. Returns the field's end, or NULL. */
const char *ca_text_number(const char *field, char delimiter, float *value);

CA_CHECKED ca_status ca_text_matrix_read(const ca_text_matrix *matrix,
                                         const ca_row_request *request);

#endif
