/* MuData: an AnnData for each modality, and one more obs that has the cells of them all. */
#include "io/cell_table.h"
#include "io/formats.h"

#include <glib.h>
#include <string.h>

typedef struct {
    ca_h5 file;
    const char *modality;
    ca_frame own, global;
    ca_arena *arena;
    int64_t *row_of; /* each cell's in the global obs, or -1; found when first needed */
} stored_cells;

/* obsmap has each global row's place in the modality, from 1. It is stale after some filters. */
static ca_status follow_map(const stored_cells *stored, ca_names own, ca_names global,
                            int64_t *row_of) {
    CA_ARENA(scratch, stored->file.error);
    g_autofree char *path = g_strconcat("obsmap/", stored->modality, NULL);
    if (!ca_h5_has(stored->file, path))
        return CA_OK;
    int64_t *places;
    CA_NEW_UNSET(&scratch, places, global.count);
    CA_TRY(ca_h5_read(stored->file, path, CA_H5_VECTOR(global.count), places));
    for (int64_t row = 0; row < global.count; row++)
        if (places[row] > 0 && places[row] <= own.count &&
            strcmp(own.items[places[row] - 1], global.items[row]) == 0)
            row_of[places[row] - 1] = row;
    return CA_OK;
}

static ca_status find_rows(stored_cells *stored) {
    CA_ARENA(scratch, stored->file.error);
    ca_names own, global;
    int64_t *row_of;
    CA_TRY(ca_frame_names(&stored->own, &scratch, &own));
    CA_TRY(ca_frame_names(&stored->global, &scratch, &global));
    CA_NEW_UNSET(stored->arena, row_of, own.count);
    bool are_same = own.count == global.count;
    for (int64_t cell = 0; are_same && cell < own.count; cell++)
        are_same = strcmp(own.items[cell], global.items[cell]) == 0;
    for (int64_t cell = 0; cell < own.count; cell++)
        row_of[cell] = are_same ? cell : -1;
    if (!are_same)
        CA_TRY(follow_map(stored, own, global, row_of));
    /* Rows count from 1 here, and a name that repeats has -1. */
    g_autoptr(GHashTable) rows = g_hash_table_new(g_str_hash, g_str_equal);
    for (int64_t row = 0; !are_same && row < global.count; row++) {
        const bool repeats = g_hash_table_contains(rows, global.items[row]);
        g_hash_table_insert(rows, (void *)global.items[row],
                            GINT_TO_POINTER(repeats ? -1 : row + 1));
    }
    for (int64_t cell = 0; cell < own.count; cell++) {
        if (row_of[cell] >= 0)
            continue;
        row_of[cell] = GPOINTER_TO_INT(g_hash_table_lookup(rows, own.items[cell])) - 1;
        if (row_of[cell] < -1)
            return ca_h5_fail(stored->file,
                              "obs has several rows for the cell '%s', and obsmap does not tell "
                              "them apart; call obs_names_make_unique(), and save it again",
                              own.items[cell]);
    }
    stored->row_of = row_of;
    return CA_OK;
}

static ca_status read_column(const ca_frame *frame, ca_arena *arena, const char *name,
                             ca_column *column) {
    stored_cells *stored = frame->state;
    if (!name || ca_names_find(stored->own.columns, name) >= 0)
        return stored->own.read(&stored->own, arena, name, column);
    if (!stored->row_of)
        CA_TRY(find_rows(stored));
    CA_TRY(stored->global.read(&stored->global, arena, name, column));
    return ca_column_take_rows(arena, stored->row_of, frame->rows, column);
}

static ca_status pick_names(const ca_frame *frame, ca_arena *arena, ca_picked rows,
                            ca_names *names) {
    const ca_frame *own = &((const stored_cells *)frame->state)->own;
    return own->pick_names(own, arena, rows, names);
}

static ca_status add_global_columns(ca_arena *arena, ca_h5 file, const char *modality,
                                    ca_frame *cells) {
    stored_cells *stored;
    CA_NEW(arena, stored, 1);
    *stored = (stored_cells){file, modality, *cells, .arena = arena};
    CA_TRY(ca_h5ad_open_frame(arena, file, "obs", CA_MOST_CELLS, &stored->global));
    *cells = (ca_frame){cells->rows, .read = read_column, .state = stored,
                        .pick_names = cells->pick_names ? pick_names : NULL};
    return ca_frame_join_columns(arena, stored->own.columns, stored->global.columns,
                                 &cells->columns);
}

/* The first of these patterns that fits just one name tells the RNA. Not gRNA: those are guides. */
static const char *find_rna(ca_names modalities) {
    const char *const patterns[] = {"^rna$", "^(gex|gene[ _.]?expression)$",
                                    "(^|[ _.-])((sc|sn|m)?rna|gex)(seq|$|[ _.-])"};
    for (int at = 0; at < CA_COUNT(patterns); at++) {
        const char *found = NULL;
        int64_t count = 0;
        for (int64_t next = 0; next < modalities.count; next++)
            if (g_regex_match_simple(patterns[at], modalities.items[next], G_REGEX_CASELESS, 0)) {
                found = modalities.items[next];
                count++;
            }
        if (count == 1)
            return found;
    }
    return modalities.count == 1 ? modalities.items[0] : NULL;
}

/* The layer that is asked for may be MODALITY or MODALITY/LAYER. */
static const char *take_modality(ca_names modalities, const char **layer) {
    for (int64_t at = 0; *layer && at < modalities.count; at++) {
        const size_t length = strlen(modalities.items[at]);
        if (g_str_has_prefix(*layer, modalities.items[at]) && strchr("/", (*layer)[length])) {
            *layer = (*layer)[length] ? *layer + length + 1 : "auto";
            return modalities.items[at];
        }
    }
    return NULL;
}

ca_status ca_h5mu_open(ca_arena *arena, ca_h5 file, ca_source *source) {
    ca_h5 group;
    ca_names modalities;
    CA_TRY(ca_h5_child(arena, file, "mod", &group));
    CA_TRY(ca_h5_children(arena, group, &modalities));
    const char *named = take_modality(modalities, &source->layer);
    const char *modality = named ? named : find_rna(modalities);
    const char *names = CA_PREVIEW(modalities, 20, 512);
    if (!modality)
        return ca_h5_fail(file, "it has the modalities %s; name the one of RNA with --layer",
                          names);
    CA_TRY(ca_h5_child(arena, group, modality, &group));
    CA_TRY(ca_h5ad_open(arena, group, source));
    if (!named && source->layer && strcmp(source->layer, "auto") != 0 &&
        ca_source_require(source, "layer", source->layers, source->layer) != CA_OK) {
        const ca_error cause = *source->error;
        return ca_fail(source->error, "%s in '%s', and the modalities %s", cause.message, modality,
                       names);
    }
    CA_FORMAT(arena, source->format, "h5mu, modality %s", modality);
    return ca_h5_has(file, "obs") ? add_global_columns(arena, file, modality, &source->cells)
                                  : CA_OK;
}
