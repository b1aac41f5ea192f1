#include "dataset/obs_keys.h"

#include "base/order.h"
#include "base/random.h"

#include <glib.h>
#include <string.h>

enum { SAMPLED_ROWS = 2000, MOST_PARTS = 3, MOST_TRIES = 2000 };

/* The ways in which a table may spell a cell's name, from the strictest. */
typedef enum { AS_IT_IS, LOOSELY, AFTER_STUDY, BEFORE_STUDY, SPELLINGS } spelling;

/* R turns '-' into '.', and tools join names with '_', '-' or ':'. */
static char *with_dashes(char *name) {
    return g_strdelimit(g_strstrip(name), "._:", '-');
}

/* Seurat may drop 10x's "-1". */
static char *loosen(char *name) {
    if (g_str_has_suffix(with_dashes(name), "-1"))
        *strrchr(name, '-') = '\0';
    return name;
}

static char *spell(const char *name, const char *study, spelling how) {
    char *whole = how == AFTER_STUDY    ? g_strjoin("-", study, name, NULL)
                  : how == BEFORE_STUDY ? g_strjoin("-", name, study, NULL)
                                        : g_strdup(name);
    return how == AS_IT_IS ? whole : loosen(whole);
}

static ca_status spell_cells(ca_arena *arena, ca_names cells, const char *study, spelling how,
                             ca_obs_match *match) {
    match->key.is_loose = how != AS_IT_IS;
    CA_TRY(ca_dictionary_new(arena, &match->names));
    CA_NEW_UNSET(arena, match->name_of, cells.count);
    for (int64_t cell = 0; cell < cells.count; cell++) {
        g_autofree char *name = spell(cells.items[cell], study, how);
        match->name_of[cell] = ca_dictionary_add(match->names, name);
    }
    return CA_OK;
}

static char *join_fields(const char *const *fields, int64_t count) {
    GString *text = g_string_new("");
    for (int64_t at = 0; at < count; at++) {
        g_autofree char *field = g_strstrip(g_strdup(fields[at] ? fields[at] : ""));
        if (!*field)
            return g_string_free(g_string_truncate(text, 0), false);
        g_string_append_len(at ? g_string_append_c(text, '_') : text, field,
                            (gssize)ca_key_length(field));
    }
    return g_string_free(text, false);
}

static char *join_row(const ca_cell_table *table, const ca_obs_key *key, int64_t row) {
    const char *fields[CA_MOST_KEYS];
    for (int64_t at = 0; at < key->count; at++)
        fields[at] = ca_sheet_field(&table->rows[row], key->columns[at]);
    return join_fields(fields, key->count);
}

char *ca_obs_key_text(const ca_cell_table *table, const ca_obs_key *key, int64_t row) {
    return key->count > 1 ? join_row(table, key, row)
                          : g_strdup(ca_sheet_field(&table->rows[row], *key->columns));
}

/* NULL for a row without one. */
static char *name_of_row(const ca_cell_table *table, const ca_obs_key *key, int64_t row) {
    char *name = ca_obs_key_text(table, key, row);
    if (*name)
        return key->is_loose ? loosen(name) : name;
    g_free(name);
    return NULL;
}

int32_t ca_obs_name_in(const ca_cell_table *table, const ca_obs_match *match, int64_t row) {
    g_autofree char *name = name_of_row(table, &match->key, row);
    return name ? ca_dictionary_find(match->names, name) : -1;
}

/* Each column has two places, for its two spellings, and keys of several columns share the last. */
ca_status ca_obs_rows_new(ca_arena *arena, const ca_cell_table *table, ca_obs_rows *rows) {
    *rows = (ca_obs_rows){table, .arena = arena};
    CA_NEW(arena, rows->indexes, 2 * table->columns.count + 1);
    return CA_OK;
}

ca_status ca_obs_index(const ca_obs_rows *rows, const ca_obs_key *key, const ca_row_index **index) {
    const ca_cell_table *table = rows->table;
    ca_row_index *kept = &rows->indexes[key->count > 1 ? 2 * table->columns.count
                                                       : 2 * *key->columns + key->is_loose];
    *index = kept;
    if (kept->key.count == key->count &&
        memcmp(kept->key.columns, key->columns, key->count * sizeof *key->columns) == 0)
        return CA_OK;
    CA_ARENA(scratch, rows->arena->error);
    ca_row_index made = {.key = *key};
    int32_t *name_of;
    CA_NEW_UNSET(&scratch, name_of, table->count);
    CA_TRY(ca_dictionary_new(rows->arena, &made.names));
    for (int64_t row = 0; row < table->count; row++) {
        g_autofree char *name = name_of_row(table, key, row);
        name_of[row] = name ? ca_dictionary_add(made.names, name) : -1;
    }
    const int64_t names = ca_dictionary_names(made.names).count;
    CA_TRY(ca_list_by_group(rows->arena, name_of, table->count, names, &made.starts, &made.order));
    *kept = made;
    return CA_OK;
}

typedef struct {
    int64_t names;    /* distinct ones, as cluster numbers match cells that are only numbered */
    uint64_t pairing; /* a digest of which row has which */
} findings;

static findings sample_rows(const ca_cell_table *table, const ca_obs_match *match, int64_t step) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    findings found = {0};
    for (int64_t row = 0; row < table->count; row += step) {
        const int32_t name = ca_obs_name_in(table, match, row);
        found.names += name >= 0 && g_hash_table_add(seen, GINT_TO_POINTER(name));
        found.pairing += ca_random(row, name);
    }
    return found;
}

static ca_status count_matches(const ca_obs_rows *rows, const ca_obs_match *match, int64_t step,
                               int64_t *count) {
    const ca_row_index *index = NULL;
    if (step == 1)
        CA_TRY(ca_obs_index(rows, &match->key, &index));
    *count = index ? ca_count_known(ca_dictionary_names(match->names), index->names)
                   : sample_rows(rows->table, match, step).names;
    return CA_OK;
}

static ca_status find_column(ca_arena *arena, const ca_obs_rows *rows, ca_names cells,
                             const char *study, int64_t step, ca_obs_match *best) {
    const int64_t all = ca_min(ca_div_up(rows->table->count, step), cells.count);
    int64_t most = 0;
    for (spelling how = AS_IT_IS; how < SPELLINGS && most < all; how++) {
        ca_obs_match tried = {.key.count = 1};
        CA_TRY(spell_cells(arena, cells, study, how, &tried));
        for (int64_t column = 0; column < rows->table->columns.count && most < all; column++) {
            *tried.key.columns = column;
            int64_t found;
            CA_TRY(count_matches(rows, &tried, step, &found));
            if (found > most)
                *best = tried;
            most = ca_max(most, found);
        }
    }
    return CA_OK;
}

/* Chooses the spelling and the column that match most, in a sample of rows if that has any. */
ca_status ca_obs_match_names(ca_arena *arena, const ca_obs_rows *rows, ca_names cells,
                             const char *study, ca_obs_match *match) {
    *match = (ca_obs_match){0};
    CA_TRY(
        find_column(arena, rows, cells, study, ca_div_up(rows->table->count, SAMPLED_ROWS), match));
    return match->key.count ? CA_OK : find_column(arena, rows, cells, study, 1, match);
}

/* A search for columns that spell the cells' names from the left. */
typedef struct {
    const ca_cell_table *table;
    ca_dictionary *starts; /* of the names, up to each dash */
    bool *may_be_part;     /* for each column */
    int64_t step, tries;
    ca_obs_match *best;
    findings most;
} part_search;

static int64_t count_starts(const part_search *search, const ca_obs_key *key) {
    int64_t count = 0;
    for (int64_t row = 0; row < search->table->count; row += search->step) {
        g_autofree char *text = with_dashes(join_row(search->table, key, row));
        count += ca_dictionary_find(search->starts, text) >= 0;
    }
    return count;
}

static void try_parts(part_search *search, const ca_obs_match *tried) {
    const findings found = sample_rows(search->table, tried, search->step);
    if (found.names > search->most.names) {
        *search->best = *tried;
        search->most = found;
    }
    search->best->has_rival |=
        found.names && found.names == search->most.names && found.pairing != search->most.pairing;
}

static void add_part(part_search *search, ca_obs_match tried) {
    const int64_t last = tried.key.count++;
    for (int64_t column = 0; column < search->table->columns.count; column++) {
        if (!search->may_be_part[column] || ++search->tries > MOST_TRIES)
            continue;
        tried.key.columns[last] = column;
        if (last)
            try_parts(search, &tried);
        if (tried.key.count == MOST_PARTS ||
            count_starts(search, &tried.key) < ca_max(1, search->most.names))
            continue;
        search->may_be_part[column] = false;
        add_part(search, tried);
        search->may_be_part[column] = true;
    }
}

ca_status ca_obs_match_parts(ca_arena *arena, const ca_cell_table *table, ca_names cells,
                             bool in_all_rows, ca_obs_match *match) {
    CA_ARENA(scratch, arena->error);
    part_search search = {table, .step = in_all_rows ? 1 : ca_div_up(table->count, SAMPLED_ROWS),
                          .best = match};
    *match = (ca_obs_match){0};
    CA_TRY(ca_dictionary_new(&scratch, &search.starts));
    for (int64_t cell = 0; cell < cells.count; cell++) {
        g_autofree char *name = with_dashes(g_strdup(cells.items[cell]));
        for (int part = 1; part < 4 * MOST_PARTS && strchr(name, '-'); part++) {
            *strrchr(name, '-') = '\0';
            ca_dictionary_add(search.starts, name);
        }
    }
    /* Measurements and cluster numbers would fit by chance. */
    bool any_starts = false;
    CA_NEW(&scratch, search.may_be_part, table->columns.count);
    for (int64_t at = 0; at < table->columns.count; at++) {
        const char *first = ca_sheet_field(table->rows, at);
        search.may_be_part[at] =
            ca_heading_is_key(table->columns.items[at]) || first[strspn(first, "0123456789+-.,e ")];
        any_starts = any_starts || (search.may_be_part[at] &&
                                    count_starts(&search, &(ca_obs_key){1, .columns = {at}}));
    }
    if (!any_starts)
        return CA_OK;
    ca_obs_match none = {0};
    CA_TRY(spell_cells(arena, cells, NULL, LOOSELY, &none));
    add_part(&search, none);
    return CA_OK;
}

static ca_status spell_columns(ca_arena *arena, const ca_names *columns, ca_obs_match *match) {
    CA_TRY(ca_dictionary_new(arena, &match->names));
    CA_NEW_UNSET(arena, match->name_of, columns->count);
    for (int64_t cell = 0; cell < columns->count; cell++) {
        const char *fields[CA_MOST_KEYS];
        for (int64_t at = 0; at < match->key.count; at++)
            fields[at] = columns[at].items[cell];
        g_autofree char *name = loosen(join_fields(fields, match->key.count));
        match->name_of[cell] = ca_dictionary_add(match->names, name);
    }
    return CA_OK;
}

static const char *find_key(ca_names columns, const char *heading) {
    g_autofree char *wanted = ca_heading_is_key(heading) ? ca_heading_letters(heading) : NULL;
    for (int64_t at = 0; wanted && at < columns.count; at++) {
        g_autofree char *found = ca_heading_letters(columns.items[at]);
        if (strcmp(found, wanted) == 0)
            return columns.items[at];
    }
    return NULL;
}

ca_status ca_obs_match_columns(ca_arena *arena, const ca_cell_table *table, const ca_frame *frame,
                               const ca_obs_match *by_names, ca_obs_match *match) {
    CA_ARENA(scratch, arena->error);
    ca_names columns[CA_MOST_KEYS] = {0};
    ca_obs_key *key = &match->key;
    *match = (ca_obs_match){.key.is_loose = true};
    for (int64_t at = 0; at < table->columns.count && key->count < CA_MOST_KEYS - 1; at++) {
        const char *own = find_key(frame->columns, table->columns.items[at]);
        if (own && ca_frame_text(frame, &scratch, own, &columns[key->count]) == CA_OK)
            key->columns[key->count++] = at;
    }
    if (!key->count)
        return CA_OK;
    CA_TRY(spell_columns(arena, columns, match));
    if (ca_dictionary_names(match->names).count == frame->rows)
        return CA_OK;
    if (by_names->key.count) {
        CA_TRY(ca_frame_names(frame, &scratch, &columns[key->count]));
        key->columns[key->count++] = *by_names->key.columns;
        CA_TRY(spell_columns(arena, columns, match));
    }
    if (ca_dictionary_names(match->names).count < frame->rows)
        key->count = 0;
    return CA_OK;
}
