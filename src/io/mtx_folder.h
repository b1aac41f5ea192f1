/* What counting tools write: Matrix Market files, with lists of cells and of genes beside them. */
#ifndef CA_IO_MTX_FOLDER_H
#define CA_IO_MTX_FOLDER_H

#include "io/source.h"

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
