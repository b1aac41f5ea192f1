/* Decides whether the cells of a matrix in text are its rows or its columns. */
#include "dataset/open_steps.h"

#include <string.h>

enum { SAMPLED_NAMES = 20000 };

#define BARCODE "[ACGT]{8}"
/* Ids of Ensembl, FlyBase, WormBase and TAIR, and large families of symbols. */
#define GENE                                                                                       \
    "^(ENS[A-Z]*G[0-9]{6}|FBgn[0-9]|WBGene[0-9]|AT[1-5]G[0-9]{5}|"                                 \
    "(RP[LS]|SLC|ZNF|ZFP|TMEM|CCL|CXCL|KRT|NDUF[ABSV]|COX|ATP|EIF|S100A|CD|IL)[0-9][A-Z0-9]{0,4}$" \
    "|"                                                                                            \
    "(ACTB|GAPDH|B2M|MALAT1|MT-(CO|ND)[0-9])$)"

/* Each sign gives a side, or CA_CELLS_IN_AUTO. These are shares of names that are cells'. */
static ca_cells_in side_by_shares(double in_rows, double in_columns, double least) {
    if (in_rows >= least && in_rows > 4 * in_columns)
        return CA_CELLS_IN_ROWS;
    return in_columns >= least && in_columns > 4 * in_rows ? CA_CELLS_IN_COLUMNS : CA_CELLS_IN_AUTO;
}

/* Plain numbers are no evidence, as either side may have them. */
static double share_in(ca_names names, const ca_dictionary *known) {
    int64_t found = 0;
    for (int64_t at = 0; at < names.count; at++)
        found += names.items[at][strspn(names.items[at], "0123456789")] &&
                 ca_dictionary_find(known, names.items[at]) >= 0;
    return (double)found / (double)ca_max(1, ca_min(names.count, ca_dictionary_names(known).count));
}

static double share_like(ca_names names, const char *pattern, GRegexCompileFlags flags) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, flags, 0, NULL);
    int64_t found = 0, tried = 0;
    for (int64_t at = 0; at < names.count; at += ca_div_up(names.count, SAMPLED_NAMES), tried++)
        found += g_regex_match(regex, names.items[at], 0, NULL);
    return (double)found / (double)ca_max(1, tried);
}

static bool is_open(const ca_study_file *file) {
    return file->source->orient && file->input.cells_in == CA_CELLS_IN_AUTO;
}

static ca_status orient(const ca_context *context, ca_arena *arena, ca_study_file *file,
                        ca_cells_in side, const char *sign) {
    const bool in_rows = side == CA_CELLS_IN_ROWS;
    if (sign)
        ca_progress_note(context->progress, "%s: its cells are in %s, to judge by the %s",
                         file->path, in_rows ? "rows" : "columns", sign);
    file->input.cells_in = side;
    return file->source->orient(file->source, arena, in_rows);
}

/* Each column of a table is indexed once, for all the files from `first` on that share it. */
static ca_status try_table(const ca_context *context, ca_arena *arena, ca_study_file *first,
                           const ca_study_file *end) {
    const ca_cell_table *table = first->obs;
    bool any_open = true;
    for (int64_t at = 0; any_open && at < table->columns.count; at++) {
        CA_ARENA(scratch, context->error);
        ca_dictionary *keys;
        CA_TRY(ca_dictionary_new(&scratch, &keys));
        for (int64_t row = 0; row < table->count; row++)
            ca_dictionary_add(keys, ca_sheet_field(&table->rows[row], at));
        /* Labels may be named after genes, but they repeat. */
        if (4 * ca_dictionary_names(keys).count <= table->count)
            continue;
        any_open = false;
        for (ca_study_file *file = first; file < end; file++) {
            if (file->obs != table || !is_open(file))
                continue;
            const ca_cells_in side =
                side_by_shares(share_in(file->source->row_names, keys),
                               share_in(file->source->column_names, keys), 0.2);
            any_open |= !side;
            if (side)
                CA_TRY(orient(context, arena, file, side, "table of cells"));
        }
    }
    return CA_OK;
}

static ca_cells_in side_by_names(const ca_source *source, const char **sign) {
    const ca_names rows = source->row_names, columns = source->column_names;
    ca_cells_in side =
        side_by_shares(share_like(rows, BARCODE, 0), share_like(columns, BARCODE, 0), 0.5);
    *sign = "barcodes";
    if (side)
        return side;
    *sign = "gene names";
    side = side_by_shares(share_like(columns, GENE, G_REGEX_CASELESS),
                          share_like(rows, GENE, G_REGEX_CASELESS), 0.02);
    if (side)
        return side;
    const ca_names corner = {(const char **)&source->corner, 1};
    *sign = "first heading";
    return side_by_shares(
        share_like(corner, "^(cell|barcode)s?([ _.]?(id|name))?$", G_REGEX_CASELESS),
        share_like(corner, "^(gene|feature|symbol)s?([ _.]?(id|name|symbol))?$", G_REGEX_CASELESS),
        1);
}

/* Orients the file if there is a sign. */
static ca_status try_file(const ca_context *context, ca_arena *arena, const ca_dictionary *genes,
                          ca_study_file *file) {
    const ca_source *source = file->source;
    const char *sign = "genes of the other inputs";
    ca_cells_in side = side_by_shares(share_in(source->column_names, genes),
                                      share_in(source->row_names, genes), 0.1);
    side = side ? side : side_by_names(source, &sign);
    return side ? orient(context, arena, file, side, sign) : CA_OK;
}

/* A matrix that cannot be opened is reported by the step that needs it. */
static ca_status add_genes(const ca_source *source, ca_dictionary *genes) {
    CA_ARENA(scratch, source->error);
    ca_layer layer;
    if (!source->layers.count ||
        source->open_layer(source, &scratch, source->layers.items[0], &layer) != CA_OK)
        return CA_OK;
    for (int64_t at = -1; at < layer.genes.columns.count; at++) {
        ca_column column = {0};
        const ca_status status = layer.genes.read(
            &layer.genes, &scratch, at < 0 ? NULL : layer.genes.columns.items[at], &column);
        if (!column.is_foreign)
            CA_TRY(status);
        if (column.was_text)
            ca_dictionary_add_all(genes, column.text);
    }
    return CA_OK;
}

static ca_status refuse_open(const ca_study_file *file) {
    return ca_fail(file->source->error,
                   "%s: it is not clear whether the cells are its rows (%s) or its columns (%s); "
                   "give --cells-in rows or --cells-in columns",
                   file->path, CA_PREVIEW(file->source->row_names, 3, 384),
                   CA_PREVIEW(file->source->column_names, 3, 384));
}

/* Files that are oriented in one round lend their genes to the next, so order does not matter. */
ca_status ca_dataset_orient(const ca_context *context, ca_arena *arena, ca_names known_genes,
                            ca_dataset *dataset) {
    CA_ARENA(scratch, context->error);
    ca_study_file *files = dataset->files, *end = files + dataset->file_count, *open = NULL;
    for (ca_study_file *file = files; file < end; file++)
        if (file->source->orient && !is_open(file))
            CA_TRY(orient(context, arena, file, file->input.cells_in, NULL));
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    for (ca_study_file *file = files; file < end; file++) {
        if (is_open(file) && file->obs && g_hash_table_add(tried, file->obs))
            CA_TRY(try_table(context, arena, file, end));
        open = is_open(file) ? file : open;
    }
    for (int round = 0; open && round < 2; round++) {
        ca_dictionary *genes;
        CA_TRY(ca_dictionary_new(&scratch, &genes));
        ca_dictionary_add_all(genes, known_genes);
        for (ca_study_file *file = files; file < end; file++)
            CA_TRY(add_genes(file->source, genes));
        open = NULL;
        for (ca_study_file *file = files; file < end; file++) {
            if (is_open(file))
                CA_TRY(try_file(context, arena, genes, file));
            open = !open && is_open(file) ? file : open;
        }
    }
    return open ? refuse_open(open) : CA_OK;
}
