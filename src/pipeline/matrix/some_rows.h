/* Reads a few cells again, on all the genes that their files were matched to. Not collective. */
#ifndef CA_PIPELINE_MATRIX_SOME_ROWS_H
#define CA_PIPELINE_MATRIX_SOME_ROWS_H

#include "pipeline/matrix/expression.h"

/*
 * The cells rise, and are this rank's, in files that seek rows. They become the rows of a new
 * matrix of `genes` columns, normalized as the expression is.
 */
CA_CHECKED ca_status ca_read_some_rows(ca_device *device, ca_arena *arena,
                                       const ca_studies *studies, const ca_expression *expression,
                                       int64_t genes, const int64_t *cells, int64_t count,
                                       ca_slabs **rows);

#endif
