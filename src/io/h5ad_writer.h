/* Writes an h5ad file that anndata 0.8 and later read, part by part. */
#ifndef CA_IO_H5AD_WRITER_H
#define CA_IO_H5AD_WRITER_H

#include "comm/comm.h"
#include "io/column.h"

typedef struct ca_h5ad_writer ca_h5ad_writer;

/* The names become the indexes of obs and var. There may be no genes. */
CA_CHECKED ca_status ca_h5ad_create(ca_arena *arena, const char *path, ca_names cells,
                                    ca_names genes, ca_h5ad_writer **writer);

/*
 * Collective. The same, where each rank has a run of the cells' names, in the order of ranks.
 * Parallel HDF5 cannot write such strings, so rank 0 does, and only it gets a writer.
 */
CA_CHECKED ca_status ca_h5ad_create_shared(ca_arena *arena, ca_comm *comm, const char *path,
                                           ca_names own_cells, ca_names genes,
                                           ca_h5ad_writer **writer);

/* Collective. Likewise adds a column of text to obs. */
CA_CHECKED ca_status ca_h5ad_add_shared_text(ca_h5ad_writer *writer, ca_comm *comm,
                                             const char *name, ca_names own);

/*
 * Opens a complete file on one of several ranks, which may all do so at once. Each may then put
 * rows of the columns and matrices that it has, and close it. None of that is collective.
 */
CA_CHECKED ca_status ca_h5ad_reopen(ca_arena *arena, ca_comm *comm, const char *path,
                                    ca_h5ad_writer **writer);

/* Adds a column to obs. A code of -1 is missing; categories of one name become one. */
CA_CHECKED ca_status ca_h5ad_add_categories(ca_h5ad_writer *writer, const char *name,
                                            ca_names categories, const int32_t *codes);

/* These add a column whose rows come later. */
CA_CHECKED ca_status ca_h5ad_reserve_categories(ca_h5ad_writer *writer, const char *name,
                                                ca_names categories);
CA_CHECKED ca_status ca_h5ad_reserve_numbers(ca_h5ad_writer *writer, const char *name);

/* These write some of its rows. */
CA_CHECKED ca_status ca_h5ad_put_codes(ca_h5ad_writer *writer, const char *name,
                                       ca_names categories, ca_share rows, const int32_t *codes);
CA_CHECKED ca_status ca_h5ad_put_numbers(ca_h5ad_writer *writer, const char *name, ca_share rows,
                                         const float *numbers);

/* A column as ca_columns_join gives it, with its type. */
CA_CHECKED ca_status ca_h5ad_add_column(ca_h5ad_writer *writer, const char *name,
                                        const ca_column *column);

/* Whether obs has its index, or a column, of that name. */
bool ca_h5ad_has_column(const ca_h5ad_writer *writer, const char *name);

/* A column that repeats the index, and takes no space. */
CA_CHECKED ca_status ca_h5ad_add_index(ca_h5ad_writer *writer, const char *name);

/* Adds a column to var. */
CA_CHECKED ca_status ca_h5ad_name_genes(ca_h5ad_writer *writer, const char *name, ca_names text);

/* Adds a list of strings to uns. */
CA_CHECKED ca_status ca_h5ad_add_list(ca_h5ad_writer *writer, const char *name, ca_names items);

/* Writes `count` rows of obsm[name] from row `first`. The first call for a name makes it. */
CA_CHECKED ca_status ca_h5ad_put_obsm(ca_h5ad_writer *writer, const char *name, int64_t cols,
                                      int64_t first, int64_t count, const float *rows);

/* Makes a sparse obsm[name] that has `width` entries in every row. */
CA_CHECKED ca_status ca_h5ad_reserve_sparse(ca_h5ad_writer *writer, const char *name, int64_t width,
                                            int64_t cols);

/* Writes the values of some of its entries, which are floats, or their columns, as int32_t. */
CA_CHECKED ca_status ca_h5ad_put_entries(ca_h5ad_writer *writer, const char *name, bool are_values,
                                         ca_share entries, const void *items);

/* Appends rows, which are on the host, to a sparse X. Give every cell's, or none for no X. */
CA_CHECKED ca_status ca_h5ad_append_rows(ca_h5ad_writer *writer, ca_csr rows);

/* Completes the file and closes it. */
CA_CHECKED ca_status ca_h5ad_close(ca_h5ad_writer *writer);

#endif
