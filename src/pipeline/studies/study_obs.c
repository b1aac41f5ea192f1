#include "pipeline/studies/study_obs.h"

#include "base/order.h"

#include <inttypes.h>
#include <string.h>

enum { SAMPLED_ROWS = 2000 };

static void add_keys(const char *name, const char *text, ca_dictionary *keys) {
    const ca_option *option = ca_commands_find_option(name);
    g_auto(GStrv) values = ca_option_values(option ? text : NULL);
    for (char **value = values; *value; value++) {
        g_auto(GStrv) columns = ca_option_columns(option, *value);
        for (char **column = columns; *column; column++)
            ca_dictionary_add(keys, *column);
    }
}

/* The table's headings are spelt as its files' keys and the command's options spell them. */
static ca_status read_table(ca_run *run, ca_study_file *first, const ca_study_file *end) {
    ca_cell_table *table;
    ca_dictionary *keys;
    CA_NEW(run->arena, table, 1);
    CA_TRY(ca_dictionary_new(run->arena, &keys));
    for (ca_study_file *file = first; file < end; file++)
        if (g_strcmp0(file->input.obs, first->input.obs) == 0) {
            file->obs = table;
            add_keys("label-key", file->input.label_key, keys);
            add_keys("batch-key", file->input.batch_key, keys);
            add_keys("covariates", file->input.covariates, keys);
        }
    GHashTableIter each;
    gpointer name, text;
    for (g_hash_table_iter_init(&each, run->values); g_hash_table_iter_next(&each, &name, &text);)
        add_keys(name, text, keys);
    return ca_cell_table_read(run->arena, first->input.obs, ca_dictionary_names(keys), table);
}

ca_status ca_studies_read_obs(ca_run *run, ca_studies *studies) {
    const ca_study_file *end = studies->files + studies->file_count;
    for (ca_study_file *file = studies->files; file < end; file++)
        if (file->input.obs && !file->obs)
            CA_TRY(read_table(run, file, end));
    return CA_OK;
}

/* The ways in which a table may spell a cell's name, from the strictest. */
typedef enum { AS_IT_IS, LOOSELY, AFTER_STUDY, BEFORE_STUDY, SPELLINGS } spelling;

/* R turns '-' into '.', Seurat may drop 10x's "-1", and tools join names with '_', '-' or ':'. */
static char *loosen(const char *name) {
    char *loose = g_strdelimit(g_strstrip(g_strdup(name)), "._:", '-');
    if (g_str_has_suffix(loose, "-1"))
        *strrchr(loose, '-') = '\0';
    return loose;
}

static char *spell(const char *name, const char *study, spelling how) {
    if (how == AS_IT_IS)
        return g_strdup(name);
    g_autofree char *whole = !study || how == LOOSELY ? g_strdup(name)
                             : how == AFTER_STUDY     ? g_strjoin("-", study, name, NULL)
                                                      : g_strjoin("-", name, study, NULL);
    return loosen(whole);
}

/* The rows of a table by their text in one column: those of key k are order[starts[k]] and on. */
typedef struct {
    ca_dictionary *keys;
    int64_t *starts, *order;
} row_index;

/* What the files that share a table have in common, so that none passes over all of its rows. */
typedef struct {
    ca_arena *arena;
    row_index *indexes;  /* for each column, as it is and loosely; made when first needed */
    const char **owners; /* each row's file, once it has one */
} table_uses;

/* One file's cells, and how the table names them. */
typedef struct {
    const ca_study_file *file;
    const ca_cell_table *table;
    table_uses *uses;
    ca_names cells;
    spelling how;
    int64_t key_column;
    int64_t study_column; /* that says which file a row is for, or -1 */
    ca_dictionary *names; /* of the cells, as they are spelt */
    int32_t *name_of;     /* each cell's number in those */
} matching;

static const char *study_of(const ca_study_file *file) {
    return file->input.batch ? file->input.batch : file->source->name;
}

static ca_status spell_cells(ca_arena *arena, matching *self) {
    CA_TRY(ca_dictionary_new(arena, &self->names));
    CA_NEW_UNSET(arena, self->name_of, self->cells.count);
    for (int64_t cell = 0; cell < self->cells.count; cell++) {
        g_autofree char *name = spell(self->cells.items[cell], study_of(self->file), self->how);
        self->name_of[cell] = ca_dictionary_add(self->names, name);
    }
    return CA_OK;
}

static int32_t name_in(const matching *self, int64_t row) {
    const char *key = ca_sheet_field(&self->table->rows[row], self->key_column);
    g_autofree char *name = spell(key, NULL, self->how);
    return *key ? ca_dictionary_find(self->names, name) : -1;
}

static ca_status index_rows(const matching *self, const row_index **found) {
    ca_arena *arena = self->uses->arena;
    row_index *index = &self->uses->indexes[2 * self->key_column + (self->how != AS_IT_IS)];
    *found = index;
    if (index->order)
        return CA_OK;
    CA_ARENA(scratch, arena->error);
    const int64_t rows = self->table->count;
    int32_t *key_of;
    CA_NEW_UNSET(&scratch, key_of, rows);
    CA_TRY(ca_dictionary_new(arena, &index->keys));
    for (int64_t row = 0; row < rows; row++) {
        const char *text = ca_sheet_field(&self->table->rows[row], self->key_column);
        g_autofree char *key = spell(text, NULL, self->how);
        key_of[row] = *text ? ca_dictionary_add(index->keys, key) : -1;
    }
    const int64_t keys = ca_dictionary_names(index->keys).count;
    CA_NEW(arena, index->starts, keys + 1);
    CA_NEW_UNSET(arena, index->order, rows);
    ca_order_by_group(key_of, rows, keys, index->starts, index->order);
    return CA_OK;
}

/* Distinct names count, as a column of cluster numbers matches cells that are only numbered. */
static ca_status count_matches(const matching *self, int64_t step, int64_t *count) {
    if (step == 1) {
        const row_index *index;
        CA_TRY(index_rows(self, &index));
        *count = ca_count_known(ca_dictionary_names(self->names), index->keys);
        return CA_OK;
    }
    g_autoptr(GHashTable) found = g_hash_table_new(NULL, NULL);
    for (int64_t row = 0; row < self->table->count; row += step)
        g_hash_table_add(found, GINT_TO_POINTER(name_in(self, row)));
    g_hash_table_remove(found, GINT_TO_POINTER(-1));
    *count = g_hash_table_size(found);
    return CA_OK;
}

/* Chooses the spelling and the column that match most, in a sample of rows if that has any. */
static ca_status find_key(ca_arena *arena, matching *best, int64_t step, int64_t *most) {
    matching tried = *best;
    const int64_t all = ca_min(ca_div_up(best->table->count, step), best->cells.count);
    for (tried.how = AS_IT_IS; tried.how < SPELLINGS && *most < all; tried.how++) {
        CA_TRY(spell_cells(arena, &tried));
        for (int64_t column = 0; column < tried.table->columns.count && *most < all; column++) {
            tried.key_column = column;
            int64_t found;
            CA_TRY(count_matches(&tried, step, &found));
            if (found > *most)
                *best = tried;
            *most = ca_max(*most, found);
        }
    }
    return CA_OK;
}

/* A table may call a file by its batch, its name, its path or any folder on that. */
static bool names_file(const char *text, const ca_study_file *file) {
    const size_t length = strlen(text);
    if (strcmp(text, study_of(file)) == 0 || strcmp(text, file->source->name) == 0)
        return true;
    for (const char *at = file->path; length && (at = strstr(at, text)); at++)
        if ((at == file->path || at[-1] == '/') && (!at[length] || at[length] == '/'))
            return true;
    return false;
}

/* Finds the column that names most of the files that share the table, and says how many. */
static int64_t find_study_column(const ca_studies *studies, const ca_cell_table *table,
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
            for (int64_t file = 0; file < studies->file_count; file++)
                if (studies->files[file].obs == table && names_file(value, &studies->files[file]))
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
        in_order = name_in(self, cell) == self->name_of[cell];
    return in_order;
}

#define HOW_TO_PART                                                                                \
    "; add a column with the name of each row's file, or give each file its own table in a "       \
    "manifest"

/* The row for a cell's name, or -1. Several will do if they say the same. */
static ca_status find_row(const matching *self, const row_index *index, const char *name,
                          ca_error *error, int64_t *found) {
    const ca_cell_table *table = self->table;
    const int32_t key = ca_dictionary_find(index->keys, name);
    *found = -1;
    if (key < 0)
        return CA_OK;
    for (int64_t at = index->starts[key]; at < index->starts[key + 1]; at++) {
        const int64_t row = index->order[at];
        if (self->study_column >= 0 &&
            !names_file(ca_sheet_field(&table->rows[row], self->study_column), self->file))
            continue;
        if (*found >= 0 && !rows_agree(table, *found, row))
            return ca_fail(error,
                           "%s: lines %" PRId64 " and %" PRId64
                           " are both for the cell '%s'" HOW_TO_PART,
                           table->path, table->rows[*found].line, table->rows[row].line,
                           ca_sheet_field(&table->rows[row], self->key_column));
        *found = row;
    }
    return CA_OK;
}

static ca_status find_rows(const matching *self, ca_error *error, int64_t *row_of) {
    CA_ARENA(scratch, error);
    const bool in_order = self->study_column < 0 && is_in_order(self);
    const ca_names names = ca_dictionary_names(self->names);
    const row_index *index = NULL;
    int64_t *row_of_name;
    CA_NEW(&scratch, row_of_name, names.count);
    if (!in_order)
        CA_TRY(index_rows(self, &index));
    for (int64_t name = 0; index && name < names.count; name++)
        CA_TRY(find_row(self, index, names.items[name], error, &row_of_name[name]));
    for (int64_t cell = 0; cell < self->cells.count; cell++)
        row_of[cell] = in_order ? cell : row_of_name[self->name_of[cell]];
    return CA_OK;
}

static ca_status refuse_unmatched(const matching *self, ca_error *error) {
    char cells[384], fields[512];
    return ca_fail(error,
                   "%s: no row is for a cell of %s, whose cells are named like %s; line %" PRId64
                   " has %s",
                   self->table->path, self->file->path,
                   ca_names_preview(self->cells, 3, cells, sizeof cells), self->table->rows->line,
                   ca_names_preview(self->table->rows->fields, 4, fields, sizeof fields));
}

/* A row that fits cells of two files is about only one of them. */
static ca_status claim_rows(const matching *self, const int64_t *row_of, int64_t *matched,
                            ca_error *error) {
    const char **owners = self->uses->owners;
    for (int64_t cell = 0; cell < self->cells.count; cell++) {
        const int64_t row = row_of[cell];
        if (row < 0)
            continue;
        if (owners[row] && owners[row] != self->file->path)
            return ca_fail(error,
                           "%s: line %" PRId64 " is for '%s', which is a cell of both %s and "
                           "%s" HOW_TO_PART,
                           self->table->path, self->table->rows[row].line, self->cells.items[cell],
                           owners[row], self->file->path);
        owners[row] = self->file->path;
        ++*matched;
    }
    return *matched ? CA_OK : refuse_unmatched(self, error);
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

static ca_status attach(ca_run *run, ca_study_file *file, int64_t study_column, bool is_sure,
                        table_uses *uses) {
    CA_ARENA(scratch, run->context->error);
    matching self = {file, file->obs, uses, .study_column = is_sure ? study_column : -1};
    int64_t *row_of, most = 0;
    CA_TRY(ca_frame_names(&file->source->cells, &scratch, &self.cells));
    CA_NEW_UNSET(run->arena, row_of, self.cells.count);
    CA_TRY(find_key(&scratch, &self, ca_div_up(self.table->count, SAMPLED_ROWS), &most));
    if (!most)
        CA_TRY(find_key(&scratch, &self, 1, &most));
    if (!most)
        return refuse_unmatched(&self, scratch.error);
    if (find_rows(&self, scratch.error, row_of) != CA_OK ||
        (!is_sure && seems_to_name_files(&self, study_column, row_of))) {
        self.study_column = study_column;
        CA_TRY(find_rows(&self, scratch.error, row_of));
    }
    CA_TRY(claim_rows(&self, row_of, &file->obs_matched, scratch.error));
    ca_progress_note(run->context->progress,
                     "%s: %s has rows for %" PRId64 " of its %" PRId64 " cells", file->path,
                     self.table->path, file->obs_matched, self.cells.count);
    return ca_cell_table_attach(run->arena, self.table, row_of, &file->source->cells);
}

ca_status ca_studies_attach_obs(ca_run *run, ca_studies *studies) {
    for (int64_t first = 0; first < studies->file_count; first++) {
        CA_ARENA(scratch, run->context->error);
        const ca_cell_table *table = studies->files[first].obs;
        if (!table || studies->files[first].obs_matched)
            continue;
        table_uses uses = {.arena = &scratch};
        int64_t column;
        CA_NEW(&scratch, uses.indexes, 2 * table->columns.count);
        CA_NEW(&scratch, uses.owners, table->count);
        const bool is_sure = find_study_column(studies, table, &column) > 1;
        for (int64_t at = first; at < studies->file_count; at++)
            if (studies->files[at].obs == table)
                CA_TRY(attach(run, &studies->files[at], column, is_sure, &uses));
    }
    return CA_OK;
}
