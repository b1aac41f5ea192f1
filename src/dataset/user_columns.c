#include "dataset/user_columns.h"

#include <math.h>
#include <string.h>

/* An h5ad file lists its columns in an attribute, of at most 64 KiB. */
enum { MOST_COLUMNS = 3000 };

static const ca_frame *columns_of(const ca_study_file *file) {
    return file->input.user_columns ? file->input.user_columns : &file->source->cells;
}

char **ca_user_column_names(const ca_dataset_settings *settings) {
    const char *listed = settings->carry;
    return !listed || strcmp(listed, "all") == 0
               ? NULL
               : g_strsplit(strcmp(listed, "none") ? listed : "", ",", -1);
}

static ca_status choose(ca_arena *arena, const ca_dataset *dataset, ca_dictionary **chosen) {
    g_auto(GStrv) names = ca_user_column_names(&dataset->settings);
    ca_dictionary *all;
    CA_TRY(ca_dictionary_new(arena, &all));
    for (int64_t file = 0; file < dataset->file_count; file++)
        ca_dictionary_add_all(all, columns_of(&dataset->files[file])->columns);
    *chosen = all;
    if (names) {
        CA_TRY(ca_dictionary_new(arena, chosen));
        for (char **name = names; *name; ca_dictionary_add(*chosen, *name++))
            if (ca_dictionary_find(all, *name) < 0 &&
                ca_dictionary_find(all, g_strstrip(*name)) < 0)
                return ca_fail(arena->error, "--carry: no file has a column '%s'; they have %s",
                               *name, CA_PREVIEW(ca_dictionary_names(all), 60, 1536));
    }
    if (ca_dictionary_names(*chosen).count > MOST_COLUMNS)
        return ca_fail(
            arena->error,
            "the files have more than %d columns of obs; name those to keep with --carry",
            MOST_COLUMNS);
    return CA_OK;
}

ca_status ca_user_columns_check(const ca_dataset *dataset, ca_error *error) {
    CA_ARENA(scratch, error);
    ca_dictionary *chosen;
    return dataset->settings.carry ? choose(&scratch, dataset, &chosen) : CA_OK;
}

static ca_status add_files(const ca_dataset *dataset, ca_h5ad_writer *writer, ca_error *error) {
    CA_ARENA(scratch, error);
    ca_dictionary *paths;
    int32_t *codes;
    CA_TRY(ca_dictionary_new(&scratch, &paths));
    CA_NEW_UNSET(&scratch, codes, dataset->cells.total);
    for (int64_t at = 0, row = 0; at < dataset->file_count; row += dataset->files[at++].cells) {
        const ca_study_file *file = &dataset->files[at];
        ca_names own;
        if (file->input.user_columns) {
            CA_TRY(ca_frame_text(file->input.user_columns, &scratch, NULL, &own));
            ca_number_text(paths, own, codes + row);
            continue;
        }
        g_autofree char *path = g_utf8_make_valid(file->path, -1);
        const int32_t code = ca_dictionary_add(paths, path);
        for (int64_t cell = 0; cell < file->cells; cell++)
            codes[row + cell] = code;
    }
    return ca_h5ad_add_categories(writer, CA_FILE_COLUMN, ca_dictionary_names(paths), codes);
}

/* Columns are read several at a time, file by file, since a file may have to be opened for it. */
typedef struct {
    ca_progress *progress;
    const ca_dataset *dataset;
    ca_names names;
    ca_arena *memory;
    int64_t first, count; /* of those in hand */
    ca_column *parts;     /* those by the files */
} column_reader;

static ca_status read_part(const column_reader *self, const ca_study_file *file, const char *name,
                           ca_column *part) {
    const ca_frame *frame = columns_of(file);
    const bool has_it = ca_names_find(frame->columns, name) >= 0;
    const bool failed = has_it && frame->read(frame, self->memory,
                                              ca_as_listed(frame->columns, name), part) != CA_OK;
    if (failed && !part->is_foreign) {
        const ca_error cause = *self->memory->error;
        return ca_fail(self->memory->error, "%s; --carry can leave the column out", cause.message);
    }
    if (failed)
        ca_progress_note(self->progress,
                         "%s: '%s' holds neither text nor numbers, and is not carried", file->path,
                         name);
    if (failed || !has_it)
        *part = (ca_column){.text.count = frame->rows};
    return CA_OK;
}

/* Of rising numbers. The result lasts until the next is read. */
static ca_status read_joined(column_reader *self, ca_arena *arena, int64_t number,
                             ca_column *joined) {
    enum { MOST_VALUES = 1 << 22, VALUES_A_PART = 64 };
    const ca_dataset *dataset = self->dataset;
    const int64_t files = dataset->file_count;
    if (number >= self->first + self->count) {
        const int64_t room = MOST_VALUES / (dataset->cells.total + VALUES_A_PART * files);
        self->first = number;
        self->count = files > 1 ? CLAMP(room, 1, self->names.count - number) : 1;
        ca_arena_clear(self->memory);
        CA_NEW(self->memory, self->parts, self->count * files);
        for (int64_t file = 0; file < files; file++)
            for (int64_t at = 0; at < self->count; at++)
                CA_TRY(read_part(self, &dataset->files[file], self->names.items[number + at],
                                 &self->parts[at * files + file]));
    }
    return ca_columns_join(arena, self->parts + (number - self->first) * files, files, joined);
}

static bool differ(const ca_column *column, int64_t one, int64_t other) {
    if (column->codes)
        return column->codes[one] != column->codes[other];
    if (column->reals)
        return column->reals[one] != column->reals[other] &&
               !(isnan(column->reals[one]) && isnan(column->reals[other]));
    if (column->is_missing && (column->is_missing[one] || column->is_missing[other]))
        return column->is_missing[one] != column->is_missing[other];
    return column->integers ? column->integers[one] != column->integers[other]
                            : !ca_same_text(column->text.items[one], column->text.items[other]);
}

/* Also finds each sample's first row, counting from 1. */
static bool is_trait(const ca_dataset *dataset, const ca_groups *samples, const ca_column *column,
                     int64_t *first) {
    int64_t row = 0, earliest = -1;
    bool varies = false;
    for (const ca_study_file *file = dataset->files; file < dataset->files + dataset->file_count;
         file++)
        for (int64_t cell = file->first; cell < file->first + file->cells; cell++, row++) {
            const int32_t sample = samples->group_of[cell];
            if (sample < 0)
                continue;
            earliest = earliest < 0 ? row : earliest;
            first[sample] = first[sample] ? first[sample] : row + 1;
            if (differ(column, row, first[sample] - 1))
                return false;
            varies = varies || differ(column, row, earliest);
        }
    return varies;
}

ca_status ca_sample_traits_find(ca_arena *arena, const ca_dataset *dataset,
                                const ca_groups *samples, ca_sample_traits *traits) {
    ca_progress silent = {0}; /* cells.h5ad has had the notes */
    ca_dictionary *chosen, *texts;
    int64_t *first;
    CA_TRY(choose(arena, dataset, &chosen));
    const ca_names names = ca_dictionary_names(chosen);
    *traits = (ca_sample_traits){0};
    CA_TRY(ca_dictionary_new(arena, &texts));
    CA_NEW(arena, first, samples->names.count);
    CA_NEW(arena, traits->columns.items, names.count);
    CA_NEW(arena, traits->values, names.count);
    CA_ARENA(parts, arena->error);
    column_reader reader = {&silent, dataset, names, .memory = &parts};
    for (int64_t at = 0; samples->names.count > 1 && at < names.count; at++) {
        CA_ARENA(memory, arena->error);
        ca_column column;
        CA_TRY(read_joined(&reader, &memory, at, &column));
        if (!is_trait(dataset, samples, &column, first))
            continue;
        const char **values;
        bool names_samples = true;
        CA_NEW(arena, values, samples->names.count);
        CA_TRY(ca_column_as_text(&memory, &column));
        for (int64_t sample = 0; sample < samples->names.count; sample++) {
            const int64_t row = first[sample] - 1;
            const char *text = row < 0         ? NULL
                               : !column.codes ? column.text.items[row]
                               : column.codes[row] < 0
                                   ? NULL
                                   : column.categories->text.items[column.codes[row]];
            values[sample] = ca_dictionary_keep(texts, text);
            names_samples &= ca_same_text(text, samples->names.items[sample]);
        }
        traits->columns.items[traits->columns.count] = names.items[at];
        traits->values[traits->columns.count] = values;
        traits->columns.count += !names_samples;
    }
    return CA_OK;
}

/* HDF5 takes a slash for a path, and has no object called "" or ".". */
static char *free_name(const char *name, const ca_h5ad_writer *writer,
                       const ca_dictionary *chosen) {
    GString *text = g_string_new(name);
    g_strdelimit(text->str, "/", '_');
    while (!text->len || strcmp(text->str, ".") == 0 || ca_h5ad_has_column(writer, text->str) ||
           (strcmp(text->str, name) != 0 && ca_dictionary_find(chosen, text->str) >= 0))
        g_string_prepend(text, "input_");
    return g_string_free(text, false);
}

ca_status ca_user_columns_write(const ca_context *context, ca_arena *arena,
                                const ca_dataset *dataset, ca_h5ad_writer *writer,
                                ca_stored_columns *stored) {
    CA_ARENA(scratch, context->error);
    if (!dataset->settings.carry)
        return CA_OK;
    ca_dictionary *chosen;
    CA_TRY(choose(arena, dataset, &chosen));
    const ca_names names = ca_dictionary_names(chosen);
    if (dataset->file_count > 1)
        CA_TRY(add_files(dataset, writer, scratch.error));
    stored->names = names;
    CA_NEW(arena, stored->stored_as, names.count);
    column_reader reader = {context->progress, dataset, names, .memory = &scratch};
    for (int64_t at = 0; at < names.count; at++) {
        CA_ARENA(memory, scratch.error);
        ca_column column;
        g_autofree char *name = free_name(names.items[at], writer, chosen);
        CA_TRY(read_joined(&reader, &memory, at, &column));
        CA_TRY(ca_h5ad_add_column(writer, name, &column));
        CA_FORMAT(arena, stored->stored_as[at], "%s", name);
        if (strcmp(name, names.items[at]) != 0)
            ca_progress_note(context->progress, "the column '%s' is '%s' in cells.h5ad",
                             names.items[at], name);
    }

    return CA_OK;
}
