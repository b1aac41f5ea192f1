#include "io/source.h"

#include "io/formats.h"

#include <glib.h>
#include <string.h>

static ca_status open_only_layer(const ca_source *source, ca_arena *arena, const char *name,
                                 ca_layer *layer) {
    (void)arena;
    *layer = *(const ca_layer *)source->state;
    layer->name = name;
    return CA_OK;
}

ca_status ca_source_set_only_layer(ca_arena *arena, ca_layer layer, ca_source *source) {
    ca_layer *kept;
    CA_NEW(arena, kept, 1);
    *kept = layer;
    source->layers = (ca_names){&kept->name, 1};
    source->open_layer = open_only_layer;
    source->state = kept;
    return CA_OK;
}

ca_status ca_source_require(const ca_source *source, const char *what, ca_names names,
                            const char *name) {
    if (ca_names_find(names, name) >= 0)
        return CA_OK;
    char valid[1536];
    return ca_fail(source->error, "%s: there is no %s '%s'; it has %s", source->path, what, name,
                   ca_names_preview(names, 60, valid, sizeof valid));
}

static ca_status read_text(const ca_frame *frame, ca_arena *arena, const char *name,
                           ca_column *column) {
    const ca_names *values = frame->state;
    const ca_names stored = values[name ? 1 + ca_names_find(frame->columns, name) : 0];
    *column = (ca_column){stored, .was_text = true};
    CA_NEW_UNSET(arena, column->text.items, stored.count);
    for (int64_t row = 0; row < stored.count; row++)
        column->text.items[row] = stored.items[row];
    return CA_OK;
}

ca_status ca_frame_of_text(ca_arena *arena, ca_names columns, const ca_names *values,
                           ca_frame *frame) {
    ca_names *kept;
    CA_NEW(arena, kept, columns.count + 1);
    for (int64_t at = 0; at <= columns.count; at++)
        kept[at] = values[at];
    *frame = (ca_frame){values->count, columns, read_text, .state = kept};
    return CA_OK;
}

ca_status ca_frame_text(const ca_frame *frame, ca_arena *arena, const char *name, ca_names *text) {
    ca_column column;
    CA_TRY(frame->read(frame, arena, ca_as_listed(frame->columns, name), &column));
    CA_TRY(ca_column_as_text(arena, &column));
    *text = column.text;
    for (int64_t row = 0; row < text->count; row++)
        if (text->items[row] && !*text->items[row])
            text->items[row] = NULL;
    return CA_OK;
}

ca_status ca_frame_names(const ca_frame *frame, ca_arena *arena, ca_names *names) {
    CA_TRY(ca_frame_text(frame, arena, NULL, names));
    for (int64_t row = 0; row < names->count; row++)
        if (!names->items[row])
            names->items[row] = "";
    return CA_OK;
}

ca_status ca_frame_pick_names(const ca_frame *frame, ca_arena *arena, ca_picked rows,
                              const char **names) {
    if (!rows.count)
        return CA_OK;
    ca_names found;
    CA_TRY(frame->pick_names ? frame->pick_names(frame, arena, rows, &found)
                             : ca_frame_names(frame, arena, &found));
    for (int64_t at = 0; at < rows.count; at++)
        names[at] = found.items[frame->pick_names ? at
                                : rows.listed     ? rows.listed[at]
                                                  : rows.first + at];
    return CA_OK;
}

static bool is_usable(const ca_layer *layer) {
    return layer->genes.rows > 0 && !layer->starts_negative;
}

/* Lower is better; 0 is for a layer that is read only when it is asked for. */
static int preference_for(const char *name) {
    g_autofree char *lower = g_ascii_strdown(name, -1);
    if (strcmp(name, "X") == 0)
        return 1;
    if (strcmp(lower, "counts") == 0)
        return 2;
    if (strcmp(name, "raw") == 0)
        return 3;
    return strstr(lower, "count") ? 4 : 0;
}

static ca_status refuse_layers(const ca_source *source, const char *reason) {
    CA_ARENA(scratch, source->error);
    for (int64_t at = 0; at < source->layers.count; at++) {
        ca_layer layer;
        CA_TRY(source->open_layer(source, &scratch, source->layers.items[at], &layer));
        if (is_usable(&layer))
            return ca_fail(
                source->error,
                "%s: %s; if the layer '%s' holds counts or log1p values, give --layer %s",
                source->path, reason, layer.name, layer.name);
    }
    return ca_fail(source->error,
                   "%s: %s, and there is no other matrix to use; counts, CPM or log1p values in X, "
                   "in raw or in a layer would do",
                   source->path, reason);
}

ca_status ca_source_choose_layer(const ca_source *source, ca_arena *arena, const char *name,
                                 ca_layer *layer, const char **reason) {
    *reason = NULL;
    if (strcmp(name, "auto") != 0) {
        CA_TRY(ca_source_require(source, "layer", source->layers, name));
        return source->open_layer(source, arena, name, layer);
    }
    const char *against_x = "it has no X";
    *layer = (ca_layer){0};
    for (int preference = 1; preference <= 4; preference++)
        for (int64_t at = 0; at < source->layers.count; at++) {
            const char *candidate = source->layers.items[at];
            /* Only raw can have more genes than the others. */
            if (preference_for(candidate) != preference ||
                (is_usable(layer) && strcmp(candidate, "raw") != 0))
                continue;
            ca_layer found;
            CA_TRY(source->open_layer(source, arena, candidate, &found));
            if (preference == 1)
                against_x = found.starts_negative ? "X is scaled (it has negative values)"
                            : found.genes.rows    ? "X is cut to fewer genes"
                                                  : "X has no genes";
            if (is_usable(&found) && found.genes.rows > layer->genes.rows) {
                *layer = found;
                *reason = preference == 1 ? NULL : against_x;
            }
        }
    return is_usable(layer) ? CA_OK : refuse_layers(source, against_x);
}
