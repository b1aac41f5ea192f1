#include "io/formats.h"

#include "io/cell_table.h"
#include "io/fields.h"
#include "io/text_file.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_COLUMNS = 3, STATES = 3 };

/* A spreadsheet may have put commas or semicolons in place of the tabs. */
static char delimiter_of(const char *line) {
    const char *other = strchr(line, '\t') ? NULL : strpbrk(line, ",;");
    return *(other ? other : "\t");
}

/* Reads the first columns of a list. `width` comes as the most, and becomes the first line's. */
static ca_status read_list(ca_arena *arena, const char *path, int64_t most_rows, bool keeps_blanks,
                           int *width, ca_names *columns) {
    CA_ARENA(scratch, arena->error);
    ca_name_list *lists[MOST_COLUMNS];
    ca_lines *lines;
    CA_TRY(ca_lines_open(&scratch, path, &lines));
    for (int at = 0; at < *width; at++)
        CA_TRY(ca_name_list_new(arena, &lists[at]));
    char delimiter = '\t';
    for (int64_t rows = 0, number, bytes = 0;;) {
        char *line;
        CA_TRY(ca_lines_one(lines, &line, &number));
        if (!line)
            break;
        if (!keeps_blanks && !line[strspn(line, " \t,;")])
            continue;
        if (++rows > most_rows)
            return ca_fail(arena->error, "%s: it has more lines than the limit of %" PRId64, path,
                           most_rows);
        if (rows == 1 && *width > 1)
            delimiter = delimiter_of(line);
        const char *field = line;
        for (int at = 0; at < *width; at++) {
            const char *end = ca_field_end(field, delimiter);
            CA_TRY_IN(ca_name_list_add(lists[at], field, end, delimiter), arena->error,
                      "%s: line %" PRId64, path, number);
            if (rows == 1 && !*end)
                *width = at + 1;
            field = end + (*end != '\0');
        }
        bytes += field - line;
        CA_TRY(ca_lines_check_yield(lines, bytes / 8));
    }
    for (int at = 0; at < *width; at++)
        columns[at] = ca_name_list_names(lists[at]);
    return CA_OK;
}

static ca_status require_lines(const char *path, ca_names lines, const char *other, int64_t count,
                               ca_error *error) {
    while (lines.count > count && !*lines.items[lines.count - 1])
        lines.count--;
    if (lines.count != count)
        return ca_fail(error, "%s: it has %" PRId64 " lines, but %s has %" PRId64, path,
                       lines.count, other, count);
    return CA_OK;
}

/* The column of that heading or else the first, which is R's or pandas' if it has no heading. */
static ca_status take_column(ca_arena *arena, const ca_cell_table *table, const char *heading,
                             ca_names *column) {
    const int64_t place = ca_max(0, ca_names_find(table->columns, heading));
    CA_NEW_UNSET(arena, column->items, column->count = table->count);
    for (int64_t row = 0; row < table->count; row++)
        column->items[row] = ca_sheet_field(&table->rows[row], place);
    return CA_OK;
}

static ca_status read_cell_table(ca_arena *arena, const ca_folder *folder, ca_frame *cells) {
    const char *key = folder->layout->cell_key;
    ca_cell_table *table;
    ca_names names;
    int64_t *row_of;
    CA_NEW(arena, table, 1);
    CA_TRY(ca_cell_table_read(arena, folder->lists[CA_CELL_LIST], (ca_names){&key, 1}, table));
    CA_TRY(take_column(arena, table, key, &names));
    CA_TRY(ca_frame_of_text(arena, (ca_names){NULL, 0}, &names, cells));
    CA_NEW_UNSET(arena, row_of, table->count);
    for (int64_t row = 0; row < table->count; row++)
        row_of[row] = row;
    return ca_cell_table_attach(arena, table, row_of, cells);
}

static ca_status read_cell_list(ca_arena *arena, const ca_folder *folder, ca_frame *cells) {
    const char *path = folder->lists[CA_CELL_LIST], *of_samples = folder->lists[CA_SAMPLE_LIST];
    ca_names names, samples;
    CA_TRY(read_list(arena, path, CA_MOST_CELLS, false, &(int){1}, &names));
    if (of_samples) {
        CA_TRY(read_list(arena, of_samples, CA_MOST_CELLS, false, &(int){1}, &samples));
        CA_TRY(require_lines(of_samples, samples, path, names.count, arena->error));
        for (int64_t at = 0; at < names.count; at++)
            CA_FORMAT(arena, names.items[at], "%s%s", samples.items[at], names.items[at]);
    }
    return ca_frame_of_text(arena, (ca_names){NULL, 0}, &names, cells);
}

/* The first `width` of these columns are known. */
enum { IDS, SYMBOLS, TYPES };
typedef struct {
    ca_names columns[MOST_COLUMNS];
    int width;
} gene_lists;

static ca_status read_gene_table(ca_arena *arena, const char *path, gene_lists *genes) {
    const char *headings[] = {"gene_id", "gene_name"};
    ca_cell_table table;
    CA_TRY(ca_cell_table_read(arena, path, CA_NAMES(headings), &table));
    if (table.count > CA_MOST_GENES)
        return ca_fail(arena->error, "%s: it has more lines than the limit of %d", path,
                       CA_MOST_GENES);
    genes->width = ca_names_find(table.columns, headings[SYMBOLS]) >= 0 ? 2 : 1;
    for (int at = 0; at < genes->width; at++)
        CA_TRY(take_column(arena, &table, headings[at], &genes->columns[at]));
    return CA_OK;
}

/* alevin-fry lists all genes, then all with -U, then all with -A. */
static bool lists_states(ca_names ids) {
    const int64_t genes = ids.count / STATES;
    for (int64_t at = genes; at < ids.count && ids.count % STATES == 0; at++) {
        const char *plain = ids.items[at % genes];
        if (!g_str_has_prefix(ids.items[at], plain) ||
            strcmp(ids.items[at] + strlen(plain), at < 2 * genes ? "-U" : "-A") != 0)
            return false;
    }
    return ids.count % STATES == 0;
}

/* A gene that the table lacks has NULL. */
static ca_status look_up_symbols(ca_arena *arena, const char *path, ca_names ids,
                                 ca_names *symbols) {
    ca_sheet sheet;
    CA_TRY(ca_sheet_read(arena, path, (ca_names){NULL, 0}, &sheet));
    g_autoptr(GHashTable) other = g_hash_table_new(g_str_hash, g_str_equal);
    for (int side = 1; side >= 0; side--)
        for (const ca_sheet_row *row = sheet.rows; sheet.count && row < sheet.rows + sheet.count;
             row++)
            g_hash_table_insert(other, (void *)ca_sheet_field(row, side),
                                (void *)ca_sheet_field(row, !side));
    CA_NEW_UNSET(arena, symbols->items, symbols->count = ids.count);
    for (int64_t at = 0; at < ids.count; at++)
        symbols->items[at] = g_hash_table_lookup(other, ids.items[at]);
    return CA_OK;
}

static ca_status read_symbols(ca_arena *arena, const ca_folder *folder, gene_lists *genes) {
    const char *path = folder->lists[CA_SYMBOL_LIST];
    const ca_names ids = genes->columns[IDS];
    ca_names *symbols = &genes->columns[SYMBOLS];
    genes->width = 2;
    if (folder->layout->symbols_follow_ids)
        return look_up_symbols(arena, path, ids, symbols);
    CA_TRY(read_list(arena, path, CA_MOST_GENES, true, &(int){1}, symbols));
    CA_TRY(require_lines(path, *symbols, folder->lists[CA_GENE_LIST], ids.count, arena->error));
    symbols->count = ids.count;
    return CA_OK;
}

/* As scanpy names them: symbols are the index, if there are any. A gene without one has its id. */
static ca_status read_genes(ca_arena *arena, const ca_folder *folder, ca_frame *frame) {
    static const char *headings[] = {"gene_ids", "feature_types"};
    const char *path = folder->lists[CA_GENE_LIST];
    gene_lists genes = {.width = MOST_COLUMNS};
    CA_TRY(folder->layout->cell_key
               ? read_gene_table(arena, path, &genes)
               : read_list(arena, path, CA_MOST_GENES, false, &genes.width, genes.columns));
    if (folder->layout->has_states && lists_states(genes.columns[IDS]))
        for (int at = 0; at < genes.width; at++)
            genes.columns[at].count /= STATES;
    if (genes.width == 1 && folder->lists[CA_SYMBOL_LIST])
        CA_TRY(read_symbols(arena, folder, &genes));
    const ca_names ids = genes.columns[IDS], names = genes.columns[genes.width > 1 ? SYMBOLS : IDS];
    for (int64_t at = 0; at < names.count; at++)
        if (!names.items[at] || !*names.items[at])
            names.items[at] = ids.items[at];
    return ca_frame_of_text(arena, (ca_names){headings, genes.width - 1},
                            (ca_names[]){names, ids, genes.columns[TYPES]}, frame);
}

/* A layer sums some of the folder's parts: its matrices, or the states within its one matrix. */
typedef struct {
    ca_folder folder;
    ca_frame genes;
    bool has_states;
    ca_names parts;
    int64_t summed; /* how many of the first make X */
} stored_folder;

static ca_status open_matrix(const ca_source *source, const char *path, ca_matrix_market *matrix) {
    const stored_folder *stored = source->state;
    const ca_folder *folder = &stored->folder;
    const int64_t cells = source->cells.rows, genes = stored->genes.rows;
    CA_TRY(ca_matrix_market_open(path, source->error, matrix));
    matrix->genes = genes;
    matrix->cells_in_rows =
        folder->layout->cells_in_rows ? matrix->rows == cells : matrix->cols != cells;
    const int64_t across = matrix->cells_in_rows ? matrix->cols : matrix->rows;
    if ((matrix->cells_in_rows ? matrix->rows : matrix->cols) == cells &&
        (across == genes || (folder->layout->has_states && across == STATES * genes)))
        return CA_OK;
    return ca_fail(source->error,
                   "%s: its shape is %" PRId64 " by %" PRId64 ", but %s has %" PRId64
                   " genes and %s has %" PRId64 " cells; %s have a header",
                   path, matrix->rows, matrix->cols, folder->lists[CA_GENE_LIST], genes,
                   folder->lists[CA_CELL_LIST], cells,
                   folder->layout->cell_key ? "both must" : "neither may");
}

typedef struct {
    ca_matrix_market matrices[STATES];
    int count;
} stored_layer;

static ca_status read_layer(const ca_layer *layer, const ca_row_request *request) {
    const stored_layer *stored = layer->state;
    return ca_matrix_market_read(stored->matrices, stored->count, request);
}

/* After X and the parts may come one more layer: the first part with the ambiguous one. */
static bool is_in_layer(const stored_folder *stored, int64_t layer, int64_t part) {
    if (layer > stored->parts.count)
        return part == 0 || part == STATES - 1;
    return layer ? part == layer - 1 : part < stored->summed;
}

static ca_status open_layer(const ca_source *source, ca_arena *arena, const char *name,
                            ca_layer *layer) {
    const stored_folder *stored = source->state;
    const int64_t place = ca_names_find(source->layers, name);
    g_autoptr(GString) layout = g_string_new("Matrix Market");
    stored_layer *opened;
    CA_NEW(arena, opened, 1);
    for (int64_t part = 0, taken = 0; part < stored->parts.count; part++) {
        if (!is_in_layer(stored, place, part))
            continue;
        if (!stored->has_states || !opened->count)
            CA_TRY(open_matrix(source, stored->folder.matrices.items[stored->has_states ? 0 : part],
                               &opened->matrices[opened->count++]));
        if (stored->has_states)
            opened->matrices->blocks |= 1U << part;
        if (!place && stored->parts.count > 1)
            g_string_append_printf(layout, "%s%s", taken++ ? " + " : ", ",
                                   stored->parts.items[part]);
    }
    *layer = (ca_layer){name, .genes = stored->genes, .read = read_layer, .state = opened};
    CA_FORMAT(arena, layer->layout, "%s", layout->str);
    return CA_OK;
}

static ca_status list_layers(ca_arena *arena, const stored_folder *stored, ca_names *layers) {
    const ca_names parts = stored->parts;
    CA_NEW(arena, layers->items, parts.count + 2);
    layers->items[layers->count++] = "X";
    for (int64_t at = 0; parts.count > 1 && at < parts.count; at++)
        layers->items[layers->count++] = parts.items[at];
    if (stored->summed == STATES)
        CA_FORMAT(arena, layers->items[layers->count++], "%s+%s", parts.items[0],
                  parts.items[STATES - 1]);
    return CA_OK;
}

ca_status ca_folder_open(ca_arena *arena, ca_source *source) {
    static const char *states[STATES] = {"spliced", "unspliced", "ambiguous"};
    stored_folder *stored;
    ca_matrix_market first;
    ca_layer layer;
    CA_NEW(arena, stored, 1);
    const ca_folder *folder = &stored->folder;
    CA_TRY(ca_folder_find(arena, source->path, &stored->folder));
    source->name = folder->name;
    source->format = folder->layout->format;
    source->drops_other_features = true;
    source->open_layer = open_layer;
    source->state = stored;
    CA_TRY((folder->layout->cell_key ? read_cell_table : read_cell_list)(arena, folder,
                                                                         &source->cells));
    CA_TRY(read_genes(arena, folder, &stored->genes));
    CA_TRY(open_matrix(source, folder->matrices.items[0], &first));
    stored->has_states = (first.cells_in_rows ? first.cols : first.rows) != first.genes;
    stored->parts = stored->has_states ? (ca_names){states, STATES} : folder->matrix_names;
    stored->summed = stored->has_states ? STATES : folder->summed;
    CA_TRY(list_layers(arena, stored, &source->layers));
    return open_layer(source, arena, "X", &layer);
}
