/* What counting tools write: Matrix Market files, with lists of cells and of genes beside them. */
#ifndef CA_IO_MTX_H
#define CA_IO_MTX_H

#include "io/rows.h"
#include "io/source.h"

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

#endif
