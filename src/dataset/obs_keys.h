/* Finds the columns by which a table of cells names those of a file. Not collective. */
#ifndef CA_DATASET_OBS_KEYS_H
#define CA_DATASET_OBS_KEYS_H

#include "io/cell_table.h"

/* Columns whose fields, joined, name a row's cell. */
typedef struct {
    int64_t count, columns[CA_MOST_KEYS];
    bool is_loose; /* in its spelling */
} ca_obs_key;

/* The rows of a table by their key: those of name k are order[starts[k]] and on. */
typedef struct {
    ca_obs_key key;
    ca_dictionary *names;
    int64_t *starts, *order;
} ca_row_index;

/* What the files that share a table have in common, so that none passes over all of its rows. */
typedef struct {
    const ca_cell_table *table;
    ca_arena *arena;
    ca_row_index *indexes; /* made when first needed */
} ca_obs_rows;

CA_CHECKED ca_status ca_obs_rows_new(ca_arena *arena, const ca_cell_table *table,
                                     ca_obs_rows *rows);

/* The index lasts until the next is asked for. */
CA_CHECKED ca_status ca_obs_index(const ca_obs_rows *rows, const ca_obs_key *key,
                                  const ca_row_index **index);

/* One way for a table to name a file's cells. None was found if its key has no columns. */
typedef struct {
    ca_obs_key key;
    ca_dictionary *names; /* of the cells, as the key spells them */
    int32_t *name_of;     /* each cell's number in those */
    bool has_rival;       /* another key fits as well, but pairs rows and cells differently */
} ca_obs_match;

/* A row's key as it is written, or empty if a field is. The caller frees it. */
char *ca_obs_key_text(const ca_cell_table *table, const ca_obs_key *key, int64_t row);

/* The number of the name that a row has, or -1. */
int32_t ca_obs_name_in(const ca_cell_table *table, const ca_obs_match *match, int64_t row);

/* One column has the cells' names, perhaps with the study's before or after. */
CA_CHECKED ca_status ca_obs_match_names(ca_arena *arena, const ca_obs_rows *rows, ca_names cells,
                                        const char *study, ca_obs_match *match);

/* Several columns have the parts of the names, as sample and barcode have of s1_AAAC. */
CA_CHECKED ca_status ca_obs_match_parts(ca_arena *arena, const ca_cell_table *table, ca_names cells,
                                        bool in_all_rows, ca_obs_match *match);

/* The file has columns such as fov and cell_ID too. They may need the help of `by_names`. */
CA_CHECKED ca_status ca_obs_match_columns(ca_arena *arena, const ca_cell_table *table,
                                          const ca_frame *frame, const ca_obs_match *by_names,
                                          ca_obs_match *match);

#endif
