/* The readers of each format. Each fills in a source whose path and error are set. */
#ifndef CA_IO_FORMATS_H
#define CA_IO_FORMATS_H

#include "io/h5.h"
#include "io/h5_matrix.h"
#include "io/rows.h"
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

/* The members of a group, or the fields of a compound; none if the file lacks it. */
CA_CHECKED ca_status ca_h5_members(ca_arena *arena, ca_h5 file, const char *name, ca_names *names);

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

/* What counting tools write: Matrix Market files, with lists of cells and of genes beside them. */

#define CA_MATRIX_MARKET "%%MatrixMarket"

/* A sparse matrix in Matrix Market's coordinate format, with its entries in any order. */
typedef struct {
    const char *path;
    ca_error *error;
    int64_t rows, cols, stored;
    bool is_pattern; /* its entries have no values, and stand for 1 */

    /* The caller sets these. */
    bool cells_in_rows;
    int64_t genes;
    unsigned blocks; /* if the genes come several times over, a bit for each time that counts */
} ca_matrix_market;

/* Reads the header. */
CA_CHECKED ca_status ca_matrix_market_open(const char *path, ca_error *error,
                                           ca_matrix_market *matrix);

/* Scans whole files of one shape, and sums their entries for the cells that are asked for. */
CA_CHECKED ca_status ca_matrix_market_read(const ca_matrix_market *matrices, int count,
                                           const ca_row_request *request);

enum { CA_FOLDER_SPELLINGS = 5 };

typedef enum {
    CA_CELL_LIST,
    CA_GENE_LIST,
    CA_SYMBOL_LIST,
    CA_SAMPLE_LIST, /* a barcode to put before each cell's */
    CA_FOLDER_LISTS
} ca_folder_list;

/* One tool's way. All names follow a common prefix, and may end in .gz. */
typedef struct {
    const char *format;
    const char *matrix; /* a pattern of the usual names */
    const char
        *lists[CA_FOLDER_LISTS][CA_FOLDER_SPELLINGS]; /* those of cells and genes are needed */
    const char *cell_key;                             /* set if those two are tables with headers */
    const char *subfolders[CA_FOLDER_SPELLINGS];      /* that lead to the matrix, from the best */
    bool cells_in_rows;                               /* which matters only to a square matrix */
    bool symbols_follow_ids; /* on their lines; or else they are in the order of the genes */
    bool has_states;         /* the genes may come three times: spliced, unspliced and ambiguous */
} ca_folder_layout;

typedef struct {
    const ca_folder_layout *layout;
    const char *name;                   /* of the study */
    const char *lists[CA_FOLDER_LISTS]; /* paths, or NULL */
    ca_names matrices, matrix_names;    /* paths, and what follows the prefix in each */
    int64_t summed;                     /* how many of the first matrices make X */
} ca_folder;

/* `path` is a folder, or one matrix. */
CA_CHECKED ca_status ca_folder_find(ca_arena *arena, const char *path, ca_folder *folder);

/* Fills in a source whose path and error are set. */
CA_CHECKED ca_status ca_folder_open(ca_arena *arena, ca_source *source);

/* A dense matrix in text, such as CSV: a header of names, then lines of a name and numbers. */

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
