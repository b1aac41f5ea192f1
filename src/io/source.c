#include "io/source.h"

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
    CA_NEW_COPY(arena, kept, &layer, 1);
    source->layers = (ca_names){&kept->name, 1};
    source->open_layer = open_only_layer;
    source->state = kept;
    return CA_OK;
}

ca_status ca_source_require(const ca_source *source, const char *what, ca_names names,
                            const char *name) {
    if (ca_names_find(names, name) >= 0)
        return CA_OK;
    return ca_fail(source->error, "%s: there is no %s '%s'; it has %s", source->path, what, name,
                   CA_PREVIEW(names, 60, 1536));
}

static ca_status read_text(const ca_frame *frame, ca_arena *arena, const char *name,
                           ca_column *column) {
    const ca_names *values = frame->state;
    const ca_names stored = values[name ? 1 + ca_names_find(frame->columns, name) : 0];
    *column = (ca_column){stored, .was_text = true};
    CA_NEW_COPY(arena, column->text.items, stored.items, stored.count);
    return CA_OK;
}

ca_status ca_frame_of_text(ca_arena *arena, ca_names columns, const ca_names *values,
                           ca_frame *frame) {
    ca_names *kept;
    CA_NEW_COPY(arena, kept, values, columns.count + 1);
    *frame = (ca_frame){values->count, columns, read_text, .state = kept, .lends_text = true};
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

/* By Cell Ranger's types. CELLxGENE has a column of that name for biotypes, which all are genes. */
ca_status ca_find_other_features(ca_arena *arena, const ca_frame *frame, bool **is_other) {
    CA_NEW(arena, *is_other, frame->rows);
    const char *const columns[] = {"feature_types", "feature_type"};
    for (int at = 0; at < CA_COUNT(columns); at++) {
        if (ca_names_find(frame->columns, columns[at]) < 0)
            continue;
        ca_names types;
        CA_TRY(ca_frame_text(frame, arena, columns[at], &types));
        bool has_genes = false;
        for (int64_t row = 0; row < types.count; row++) {
            g_autofree char *type = types.items[row] ? ca_name_plain(types.items[row]) : NULL;
            const bool is_gene = type && (!g_ascii_strcasecmp(type, "Gene Expression") ||
                                          !g_ascii_strcasecmp(type, "GEX"));
            (*is_other)[row] = type && !is_gene;
            has_genes |= is_gene;
        }
        if (has_genes)
            return CA_OK;
        memset(*is_other, 0, frame->rows * sizeof **is_other);
    }
    return CA_OK;
}
