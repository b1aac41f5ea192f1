/* The readers of each format. Each fills in a source whose path and error are set. */
#ifndef CA_IO_FORMATS_H
#define CA_IO_FORMATS_H

#include "io/h5.h"
#include "io/h5_matrix.h"
#include "io/source.h"

/* The groups of a 10x HDF5 file that hold a matrix: `matrix` from version 3, or else genomes. */
CA_CHECKED ca_status ca_tenx_h5_groups(ca_arena *arena, ca_h5 file, ca_names *groups);
CA_CHECKED ca_status ca_tenx_h5_open(ca_arena *arena, ca_h5 file, ca_names groups,
                                     const char *layer, ca_source *source);

/* Takes the name of a modality off the source's `layer`. */
CA_CHECKED ca_status ca_h5mu_open(ca_arena *arena, ca_h5 file, ca_source *source);

CA_CHECKED ca_status ca_loom_open(ca_arena *arena, ca_h5 file, ca_source *source);

CA_CHECKED ca_status ca_text_matrix_open(ca_arena *arena, ca_source *source);

/* Generations of the format can mix in one file, so each element says which it is of. */
CA_CHECKED ca_status ca_h5ad_open(ca_arena *arena, ca_h5 file, ca_source *source);

/* Opens obs or a var, which may have at most `most_rows`. */
CA_CHECKED ca_status ca_h5ad_open_frame(ca_arena *arena, ca_h5 file, const char *name,
                                        int64_t most_rows, ca_frame *frame);

/* Other formats in HDF5 have these in common with h5ad. */

/* A table whose index and columns are members of a group. */
CA_CHECKED ca_status ca_h5_open_columns(ca_arena *arena, ca_h5 group, const char *index,
                                        ca_names columns, int64_t most_rows, ca_frame *frame);

/* Reads a vector of strings, integers, booleans or reals, or such a field of a compound. */
CA_CHECKED ca_status ca_h5_read_column(ca_arena *arena, ca_h5 dataset, const char *field,
                                       ca_column *column);

/* Makes a layer of a matrix, which must fit the source's cells and those genes. */
CA_CHECKED ca_status ca_h5_layer(const ca_source *source, const char *name, ca_h5_matrix *matrix,
                                 ca_frame genes, ca_layer *layer);

/* As a source's read_embedding, for a plain array or a compound of numbers in a group. */
CA_CHECKED ca_status ca_h5_read_embedding(const ca_source *source, ca_arena *arena, ca_h5 group,
                                          const char *name, int64_t first, int64_t count,
                                          float **rows, int64_t *cols);

#endif
