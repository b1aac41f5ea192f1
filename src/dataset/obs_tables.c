/* Gives files' cells the columns of tables that are keyed by cell name. */
#include "dataset/open_steps.h"

#include "dataset/obs_keys.h"
#include "dataset/user_columns.h"

#include <inttypes.h>
#include <string.h>

static void add_keys(char **columns, ca_dictionary *keys) {
    for (char **column = columns; column && *column; column++)
        ca_dictionary_add(keys, g_strstrip(*column));
    g_strfreev(columns);
}

static char **split(const char *list, bool at_commas) {
    return list ? g_strsplit(list, ",", at_commas ? -1 : 1) : NULL;
}

/* The table's headings are spelt as its files' keys and the settings spell them. */
static ca_status read_table(ca_arena *arena, const ca_dataset_settings *settings,
                            ca_study_file *first, const ca_study_file *end) {
    ca_cell_table *table;
    ca_dictionary *keys;
    CA_NEW(arena, table, 1);
    CA_TRY(ca_dictionary_new(arena, &keys));
    for (ca_study_file *file = first; file < end; file++)
        if (g_strcmp0(file->input.obs, first->input.obs) == 0) {
            file->obs = table;
            add_keys(split(file->input.label_key, true), keys);
            add_keys(split(file->input.batch_key, false), keys);
            add_keys(split(file->input.covariates, true), keys);
        }
    ca_dictionary_add_all(keys, settings->named_columns);
    add_keys(ca_user_column_names(settings), keys);
    return ca_cell_table_read(arena, first->input.obs, ca_dictionary_names(keys), table);
}

ca_status ca_dataset_read_obs(ca_arena *arena, ca_dataset *dataset) {
    const ca_study_file *end = dataset->files + dataset->file_count;
    for (ca_study_file *file = dataset->files; file < end; file++)
        if (file->input.obs && !file->obs)
            CA_TRY(read_table(arena, &dataset->settings, file, end));
    return CA_OK;
}

/* One file's cells, and how the table names them. */
typedef struct {
    const ca_study_file *file;
    const ca_cell_table *table;
    const ca_obs_rows *rows;
    ca_names cells;
    int64_t study_column; /* that says which file a row is for, or -1 */
    bool is_sure;         /* that it does */
    ca_obs_match match;
    int64_t *row_of, matched;
} matching;

static const char *study_of(const ca_study_file *file) {
    return file->input.batch ? file->input.batch : file->source->name;
}

/* A table may call a file by its batch, its name, its path or any folder on that. */
static bool names_file(const char *text, const ca_study_file *file) {
    const size_t length = strlen(text);
    if (ca_same_text(text, study_of(file)) || ca_same_text(text, file->source->name))
        return true;
    for (const char *at = file->path; length && (at = strstr(at, text)); at++)
        if ((at == file->path || at[-1] == '/') && (!at[length] || at[length] == '/'))
            return true;
    return false;
}

/* Finds the column that names most of the files that share the table, and says how many. */
static int64_t find_study_column(const ca_dataset *dataset, const ca_cell_table *table,
                                 int64_t *column) {
    int64_t most = 0;
    *column = -1;
    for (int64_t at = 0; at < table->columns.count; at++) {
        g_autoptr(GHashTable) values = g_hash_table_new(g_str_hash, g_str_equal);
        g_autoptr(GHashTable) naming = g_hash_table_new(g_str_hash, g_str_equal);
        for (int64_t row = 0; row < table->count && g_hash_table_size(values) < 10000; row++) {
            const char *value = ca_sheet_field(&table->rows[row], at);
            if (!g_hash_table_add(values, (void *)value))
                continue;
            for (int64_t file = 0; file < dataset->file_count; file++)
                if (dataset->files[file].obs == table && names_file(value, &dataset->files[file]))
                    g_hash_table_add(naming, (void *)value);
        }
        if (g_hash_table_size(naming) > most)
            *column = at;
        most = ca_max(most, g_hash_table_size(naming));
    }
    return most;
}

static bool rows_agree(const ca_cell_table *table, int64_t one, int64_t other) {
    for (int64_t at = 0; at < table->columns.count; at++)
        if (strcmp(ca_sheet_field(&table->rows[one], at),
                   ca_sheet_field(&table->rows[other], at)) != 0)
            return false;
    return true;
}

/* A table that lists just these cells, in their order, may repeat a name as the file does. */
static bool is_in_order(const matching *self) {
    bool in_order = self->table->count == self->cells.count;
    for (int64_t cell = 0; in_order && cell < self->cells.count; cell++)
        in_order = ca_obs_name_in(self->table, &self->match, cell) == self->match.name_of[cell];
    return in_order;
}

#define HOW_TO_PART                                                                                \
    "; add a column with the name of each row's file, or give each file its own table in a "       \
    "manifest"

/* The row for a cell's name, or -1. Several will do if they say the same. */
static ca_status find_row(const matching *self, const ca_row_index *index, const char *name,
                          ca_error *error, int64_t *found) {
    const ca_cell_table *table = self->table;
    const int32_t key = ca_dictionary_find(index->names, name);
    *found = -1;
    if (key < 0)
        return CA_OK;
    for (int64_t at = index->starts[key]; at < index->starts[key + 1]; at++) {
        const int64_t row = index->order[at];
        if (self->study_column >= 0 &&
            !names_file(ca_sheet_field(&table->rows[row], self->study_column), self->file))
            continue;
        if (*found >= 0 && !rows_agree(table, *found, row)) {
            g_autofree char *text = ca_obs_key_text(table, &self->match.key, row);
            return ca_fail(error,
                           "%s: lines %" PRId64 " and %" PRId64
                           " are both for the cell '%s'" HOW_TO_PART,
                           table->path, table->rows[*found].line, table->rows[row].line, text);
        }
        *found = row;
    }
    return CA_OK;
}

static ca_status find_rows(const matching *self, ca_error *error, int64_t *row_of) {
    CA_ARENA(scratch, error);
    const bool in_order = self->study_column < 0 && is_in_order(self);
    const ca_names names = ca_dictionary_names(self->match.names);
    const ca_row_index *index = NULL;
    int64_t *row_of_name;
    CA_NEW(&scratch, row_of_name, names.count);
    if (!in_order)
        CA_TRY(ca_obs_index(self->rows, &self->match.key, &index));
    for (int64_t name = 0; index && name < names.count; name++)
        CA_TRY(find_row(self, index, names.items[name], error, &row_of_name[name]));
    for (int64_t cell = 0; cell < self->cells.count; cell++)
        row_of[cell] = in_order ? cell : row_of_name[self->match.name_of[cell]];
    return CA_OK;
}

static ca_status refuse_unmatched(const matching *self, ca_error *error) {
    return ca_fail(error,
                   "%s: no row is for a cell of %s, whose cells are named like %s; line %" PRId64
                   " has %s",
                   self->table->path, self->file->path, CA_PREVIEW(self->cells, 3, 384),
                   self->table->rows->line, CA_PREVIEW(self->table->rows->fields, 4, 512));
}

/* A row that fits cells of two files is about only one of them. */
static ca_status claim_rows(const matching *self, const char **owners, ca_error *error) {
    for (int64_t cell = 0; cell < self->cells.count; cell++) {
        const int64_t row = self->row_of[cell];
        if (row < 0)
            continue;
        if (owners[row] && owners[row] != self->file->path)
            return ca_fail(error,
                           "%s: line %" PRId64 " is for '%s', which is a cell of both %s and "
                           "%s" HOW_TO_PART,
                           self->table->path, self->table->rows[row].line, self->cells.items[cell],
                           owners[row], self->file->path);
        owners[row] = self->file->path;
    }
    return CA_OK;
}

/*
 * A column that names just one file may do so by chance, or the file may merge several samples.
 * It counts if it is headed as one of samples, and gives few of the file's cells to another.
 */
static bool seems_to_name_files(const matching *self, int64_t column, const int64_t *row_of) {
    if (column < 0 ||
        !g_regex_match_simple("sample|ident|batch|file|study|library|lane|channel",
                              self->table->columns.items[column], G_REGEX_CASELESS, 0))
        return false;
    int64_t matched = 0, of_others = 0;
    for (int64_t cell = 0; cell < self->cells.count; cell++)
        if (row_of[cell] >= 0) {
            const char *study = ca_sheet_field(&self->table->rows[row_of[cell]], column);
            matched++;
            of_others += !names_file(study, self->file);
        }
    return 20 * of_others <= matched;
}

/* Finds the rows by the key that `self` has. It fails unless some cell has one. */
static ca_status join(ca_arena *arena, matching *self) {
    const int64_t column = self->study_column;
    if (!self->match.key.count)
        return refuse_unmatched(self, arena->error);
    matching tried = *self;
    tried.study_column = self->is_sure ? column : -1;
    CA_NEW_UNSET(arena, self->row_of, self->cells.count);
    if (find_rows(&tried, arena->error, self->row_of) != CA_OK ||
        (!self->is_sure && seems_to_name_files(self, column, self->row_of)))
        CA_TRY(find_rows(self, arena->error, self->row_of));
    for (int64_t cell = 0; cell < self->cells.count; cell++)
        self->matched += self->row_of[cell] >= 0;
    return self->matched ? CA_OK : refuse_unmatched(self, arena->error);
}

static bool are_numbers(ca_names names) {
    for (int64_t at = 0; at < names.count; at++)
        if (names.items[at][strspn(names.items[at], "0123456789")])
            return false;
    return true;
}

/*
 * One column with the cells' names is the key, unless several columns give more cells a row. Names
 * that are only numbers match by chance, so columns that the file has too go before those.
 */
static ca_status join_by_best_key(ca_arena *arena, matching *best) {
    matching by_columns = *best, by_parts = *best;
    const int64_t all = ca_min(best->cells.count, best->table->count);
    const bool is_numbered = are_numbers(best->cells);
    CA_TRY(ca_obs_match_names(arena, best->rows, best->cells, study_of(best->file), &best->match));
    ca_status status = join(arena, best);
    const ca_error cause = *arena->error;
    if (best->matched >= all && !is_numbered)
        return CA_OK;
    CA_TRY(ca_obs_match_columns(arena, best->table, &best->file->source->cells, &best->match,
                                &by_columns.match));
    if (join(arena, &by_columns) == CA_OK && (by_columns.matched > best->matched || is_numbered)) {
        *best = by_columns;
        status = CA_OK;
    }
    if (best->matched >= all)
        return CA_OK;
    CA_TRY(ca_obs_match_parts(arena, best->table, best->cells, false, &by_parts.match));
    if (!by_parts.match.key.count && !best->matched)
        CA_TRY(ca_obs_match_parts(arena, best->table, best->cells, true, &by_parts.match));
    if (join(arena, &by_parts) != CA_OK || by_parts.matched <= best->matched ||
        2 * by_parts.matched < all) {
        *arena->error = cause;
        return status;
    }
    *best = by_parts;
    if (best->match.has_rival)
        return ca_fail(arena->error,
                       "%s: its columns spell the names of the cells of %s, such as '%s', in more "
                       "than one way; add a column with the names themselves",
                       best->table->path, best->file->path, best->cells.items[0]);
    return CA_OK;
}

static ca_status attach(const ca_context *context, ca_arena *arena, ca_study_file *file,
                        matching self, const char **owners) {
    CA_ARENA(scratch, context->error);
    int64_t *row_of;
    self.file = file;
    CA_TRY(ca_frame_names(&file->source->cells, &scratch, &self.cells));
    CA_TRY(join_by_best_key(&scratch, &self));
    CA_TRY(claim_rows(&self, owners, scratch.error));
    file->obs_matched = self.matched;
    g_autoptr(GString) key = g_string_new("");
    for (int64_t at = 0; self.match.key.count > 1 && at < self.match.key.count; at++)
        g_string_append_printf(key, "%s '%s'", at ? " and" : ", by",
                               self.table->columns.items[self.match.key.columns[at]]);
    ca_progress_note(context->progress,
                     "%s: %s has rows for %" PRId64 " of its %" PRId64 " cells%s", file->path,
                     self.table->path, self.matched, self.cells.count, key->str);
    CA_NEW_COPY(arena, row_of, self.row_of, self.cells.count);
    return ca_cell_table_attach(arena, self.table, row_of, &file->source->cells);
}

ca_status ca_dataset_attach_obs(const ca_context *context, ca_arena *arena, ca_dataset *dataset) {
    for (int64_t first = 0; first < dataset->file_count; first++) {
        CA_ARENA(scratch, context->error);
        const ca_cell_table *table = dataset->files[first].obs;
        if (!table || dataset->files[first].obs_matched)
            continue;
        ca_obs_rows rows;
        const char **owners; /* each row's file, once it has one */
        matching shared = {.table = table, .rows = &rows};
        CA_TRY(ca_obs_rows_new(&scratch, table, &rows));
        CA_NEW(&scratch, owners, table->count);
        shared.is_sure = find_study_column(dataset, table, &shared.study_column) > 1;
        for (int64_t at = first; at < dataset->file_count; at++)
            if (dataset->files[at].obs == table)
                CA_TRY(attach(context, arena, &dataset->files[at], shared, owners));
    }
    return CA_OK;
}
