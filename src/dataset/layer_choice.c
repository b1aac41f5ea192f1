/* Which of a file's matrices is read. */
#include "dataset/open_steps.h"

#include "dataset/dataset.h"

#include <string.h>

/* Lower is better. */
typedef enum { X_ITSELF, COUNTS, RAW, LIKE_COUNTS, ANY_OTHER } preference;

static preference preference_for(const char *name) {
    g_autofree char *lower = g_ascii_strdown(name, -1);
    if (strcmp(name, "X") == 0)
        return X_ITSELF;
    if (strcmp(lower, "counts") == 0)
        return COUNTS;
    if (strcmp(name, "raw") == 0)
        return RAW;
    return strstr(lower, "count") ? LIKE_COUNTS : ANY_OTHER;
}

/* Antibodies may be below 0 beside genes that are not. */
static ca_status open_layer(const ca_context *context, ca_arena *arena, const ca_study_file *file,
                            const char *name, ca_layer *layer, bool *is_usable) {
    CA_ARENA(scratch, context->error);
    CA_TRY(file->source->open_layer(file->source, arena, name, layer));
    *is_usable = layer->genes.rows > 0 && !layer->starts_negative;
    if (!layer->starts_negative)
        return CA_OK;
    bool *is_other;
    ca_value_probe probe;
    CA_TRY(ca_find_other_features(&scratch, &layer->genes, &is_other));
    if (!memchr(is_other, true, (size_t)layer->genes.rows))
        return CA_OK;
    CA_TRY(ca_probe_values(context->device, layer, file->cells, &probe));
    *is_usable = !probe.has_negative;
    return CA_OK;
}

static ca_status refuse_layers(const ca_context *context, ca_arena *arena,
                               const ca_study_file *file, const char *reason) {
    const ca_source *source = file->source;
    for (int64_t at = 0; at < source->layers.count; at++) {
        ca_layer layer;
        bool is_usable;
        CA_TRY(open_layer(context, arena, file, source->layers.items[at], &layer, &is_usable));
        if (is_usable)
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

ca_status ca_find_filtered_genes(ca_arena *arena, const ca_frame *genes, bool **is_filtered) {
    CA_ARENA(scratch, arena->error);
    const char *column = "feature_is_filtered";
    ca_names marks = {0};
    CA_NEW(arena, *is_filtered, genes->rows);
    if (ca_names_find(genes->columns, column) >= 0)
        CA_TRY(ca_frame_text(genes, &scratch, column, &marks));
    for (int64_t gene = 0; gene < marks.count; gene++)
        (*is_filtered)[gene] =
            marks.items[gene] &&
            (!g_ascii_strcasecmp(marks.items[gene], "true") || !strcmp(marks.items[gene], "1"));
    return CA_OK;
}

static ca_status find_filtered(const ca_frame *genes, ca_error *error, bool *any) {
    CA_ARENA(scratch, error);
    bool *is_filtered;
    CA_TRY(ca_find_filtered_genes(&scratch, genes, &is_filtered));
    *any = memchr(is_filtered, true, (size_t)genes->rows);
    return CA_OK;
}

static ca_status choose_widest(const ca_context *context, ca_arena *arena, ca_study_file *file) {
    const ca_names layers = file->source->layers;
    const char *against_x = "it has no X";
    bool is_filtered = false;
    for (preference wanted = X_ITSELF; wanted < ANY_OTHER; wanted++)
        for (int64_t at = 0; at < layers.count; at++) {
            /* Only raw can have more genes than the others. */
            if (preference_for(layers.items[at]) != wanted || (file->layer.name && wanted != RAW))
                continue;
            ca_layer found;
            bool is_usable;
            CA_TRY(open_layer(context, arena, file, layers.items[at], &found, &is_usable));
            if (wanted == X_ITSELF) {
                CA_TRY(find_filtered(&found.genes, context->error, &is_filtered));
                against_x = !found.genes.rows ? "X has no genes"
                            : !is_usable      ? "X is scaled (it has negative values)"
                            : is_filtered     ? "X has genes that are marked as filtered"
                                              : "X is cut to fewer genes";
            }
            if (is_usable && found.genes.rows + is_filtered > file->layer.genes.rows) {
                file->layer = found;
                file->layer_reason = wanted == X_ITSELF ? NULL : against_x;
            }
        }
    return file->layer.name ? CA_OK : refuse_layers(context, arena, file, against_x);
}

/*
 * Counts may be estimates, with fractions, and raw often has plain logarithms. A layer whose name
 * says nothing could hold unspliced counts, unless it has values just where the doubted one does.
 */
static bool is_better(preference name, ca_value_probe probe, ca_value_probe doubted) {
    if (name == ANY_OTHER)
        return probe.has_only_counts && probe.pattern == doubted.pattern;
    return !probe.has_negative && probe.pattern &&
           (!probe.has_guess || (name != RAW && !probe.has_logarithms));
}

/* A layer that cannot be read is no alternative. */
static ca_status avoid_guess(const ca_context *context, ca_arena *arena, ca_study_file *file) {
    const ca_source *source = file->source;
    ca_device *device = context->device;
    ca_value_probe doubted, probe;
    CA_TRY(ca_probe_values(device, &file->layer, file->cells, &doubted));
    if (!doubted.has_guess && !doubted.has_negative)
        return CA_OK;
    for (preference wanted = COUNTS; wanted <= ANY_OTHER; wanted++)
        for (const char **name = source->layers.items;
             name < source->layers.items + source->layers.count; name++) {
            ca_layer found;
            if (preference_for(*name) != wanted || strcmp(*name, file->layer.name) == 0 ||
                source->open_layer(source, arena, *name, &found) != CA_OK ||
                2 * found.genes.rows < file->layer.genes.rows ||
                ca_probe_values(device, &found, file->cells, &probe) != CA_OK ||
                !is_better(wanted, probe, doubted))
                continue;
            file->layer = found;
            if (!file->layer_reason)
                file->layer_reason = doubted.has_negative ? "X is scaled (it has negative values)"
                                                          : "what X holds could only be guessed";
            return CA_OK;
        }
    return CA_OK;
}

static ca_status choose_best(const ca_context *context, ca_arena *arena, ca_study_file *file) {
    CA_TRY(choose_widest(context, arena, file));
    const preference chosen = preference_for(file->layer.name);
    return file->source->layers.count > 1 && (chosen == X_ITSELF || chosen == RAW)
               ? avoid_guess(context, arena, file)
               : CA_OK;
}

ca_status ca_choose_layer(const ca_context *context, ca_arena *arena, ca_study_file *file) {
    const ca_source *source = file->source;
    const char *name = file->input.layer;
    if (!name || strcmp(name, "auto") == 0) {
        if (choose_best(context, arena, file) != CA_OK)
            CA_FORMAT(arena, file->no_layer, "%s", context->error->message);
        return CA_OK;
    }
    CA_TRY(ca_source_require(source, "layer", source->layers, name));
    CA_TRY(source->open_layer(source, arena, ca_as_listed(source->layers, name), &file->layer));
    if (file->layer.genes.rows == 0)
        CA_FORMAT(arena, file->no_layer, "%s: %s has no genes", file->path, name);
    return CA_OK;
}
