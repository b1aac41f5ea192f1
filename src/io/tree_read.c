#include "io/input_limits.h"
#include "io/table.h"
#include "io/tree_file.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

enum { NODE, PARENT, BATCH, LABEL, NAME, CELLS, TERM, TERM_NAME, LABEL_TERM, COLUMNS };

typedef struct {
    ca_error *error;
    ca_table table;
    ca_tree *tree;
    ca_dictionary *ids;
    int32_t *first_row; /* each node's */
    int32_t *row_of;    /* each annotation's */
    int32_t *node_of;   /* each row's */
} reader;

static const char *field(const reader *state, int64_t row, int column) {
    return state->table.fields[row * COLUMNS + column];
}

#define FAIL_AT(state, row, format, ...)                                                           \
    ca_fail((state)->error, "line %" PRId64 ": " format, (state)->table.lines[row], __VA_ARGS__)

static const char *field_or_null(const reader *state, int64_t row, int column) {
    return *field(state, row, column) ? field(state, row, column) : NULL;
}

static ca_status read_annotations(const reader *state, ca_annotation *annotations, int32_t *count) {
    CA_ARENA(scratch, state->error);
    ca_dictionary *seen;
    CA_TRY(ca_dictionary_new(&scratch, &seen));
    *count = 0;
    for (int32_t row = 0; row < state->table.rows; row++) {
        const char *batch = field(state, row, BATCH), *label = field(state, row, LABEL), *key;
        if (!*label)
            continue;
        CA_FORMAT(&scratch, key, "%s\xff%s", batch, label);
        const int32_t at = ca_dictionary_add(seen, key);
        if (at != *count)
            return FAIL_AT(state, row,
                           "label '%s' of batch '%s' is also on line %" PRId64 "; keep one row",
                           label, batch, state->table.lines[state->row_of[at]]);
        state->row_of[(*count)++] = row;
        annotations[at] = (ca_annotation){.batch = batch, .label = label};
        g_ascii_string_to_signed(field(state, row, CELLS), 10, 0, INT64_MAX, &annotations[at].cells,
                                 NULL);
    }
    return CA_OK;
}

static ca_status read_lineage(const reader *state, int32_t row) {
    const int32_t node = state->node_of[row];
    if (*field(state, row, BATCH))
        return FAIL_AT(state, row,
                       "batch '%s' has no label here; a lineage has neither a batch nor a label",
                       field(state, row, BATCH));
    if (state->tree->lineages[node].id)
        return FAIL_AT(state, row, "the lineage '%s' has a row already; keep one",
                       field(state, row, NODE));
    const char *term = field_or_null(state, row, TERM);
    state->tree->lineages[node] =
        (ca_lineage){field(state, row, NODE), field_or_null(state, row, NAME), term,
                     term ? field(state, row, TERM_NAME) : NULL};
    return CA_OK;
}

static ca_status read_nodes(const reader *state) {
    ca_tree *tree = state->tree;
    ca_dictionary_add(state->ids, CA_ROOT_NAME);
    for (int32_t row = 0; row < state->table.rows; row++) {
        const char *id = field(state, row, NODE);
        const int32_t node = state->node_of[row] = ca_dictionary_add(state->ids, id);
        if (node == CA_ROOT || !*id)
            return FAIL_AT(state, row, "a node cannot be called '%s'; give it another id", id);
        if (node == tree->nodes)
            state->first_row[tree->nodes++] = row;
        if (!*field(state, row, LABEL))
            CA_TRY(read_lineage(state, row));
    }
    for (int32_t at = 0; at < tree->annotation_count; at++) {
        const int32_t row = state->row_of[at];
        tree->node_of[at] = state->node_of[row];
        tree->given_ids[at] = field(state, row, NODE);
        tree->given_names[at] = field_or_null(state, row, NAME);
    }
    return CA_OK;
}

static ca_status read_parents(const reader *state) {
    for (int32_t row = 0; row < state->table.rows; row++) {
        const char *id = field(state, row, PARENT);
        const int32_t node = state->node_of[row], first = state->first_row[node];
        const int32_t parent = ca_dictionary_find(state->ids, id);
        if (parent < 0)
            return FAIL_AT(state, row,
                           "parent '%s' is not in the node column; a top node's parent is '%s'", id,
                           CA_ROOT_NAME);
        if (row != first && parent != state->tree->parent[node])
            return FAIL_AT(state, row,
                           "node '%s' has parent '%s' here but '%s' on line %" PRId64
                           "; give all its rows one parent",
                           field(state, row, NODE), id, field(state, first, PARENT),
                           state->table.lines[first]);
        state->tree->parent[node] = parent;
    }
    return CA_OK;
}

static ca_status refuse_cycles(const reader *state) {
    CA_ARENA(scratch, state->error);
    int32_t *reached_from;
    CA_NEW(&scratch, reached_from, state->tree->nodes);
    for (int32_t start = 1; start < state->tree->nodes; start++) {
        int32_t node = start;
        for (; node != CA_ROOT && !reached_from[node]; node = state->tree->parent[node])
            reached_from[node] = start;
        const int32_t row = state->first_row[node];
        if (reached_from[node] == start)
            return FAIL_AT(state, row, "node '%s' is its own ancestor, in a cycle through '%s'",
                           field(state, row, NODE), field(state, row, PARENT));
    }
    return CA_OK;
}

static ca_status read_terms(ca_arena *arena, const reader *state) {
    ca_terms *terms;
    CA_NEW(arena, terms, state->tree->annotation_count);
    for (int32_t at = 0; at < state->tree->annotation_count; at++) {
        const int32_t row = state->row_of[at];
        terms[at] = (ca_terms){field(state, row, LABEL_TERM), field(state, row, TERM),
                               field(state, row, TERM_NAME)};
    }
    for (int32_t row = 0; row < state->table.rows; row++)
        if (*field(state, row, LABEL_TERM) || *field(state, row, TERM))
            state->tree->terms = terms;
    return CA_OK;
}

/* Ids are typed by hand, and spaces around them mean nothing. */
static ca_status strip_ids(ca_arena *arena, ca_table table) {
    for (int64_t row = 0; row < table.rows; row++)
        for (int column = NODE; column <= PARENT; column++) {
            char *id;
            CA_FORMAT(arena, id, "%s", table.fields[row * COLUMNS + column]);
            table.fields[row * COLUMNS + column] = g_strstrip(id);
        }
    return CA_OK;
}

static ca_status tree_from_table(ca_arena *arena, ca_table table, ca_tree *tree) {
    CA_ARENA(scratch, arena->error);
    if (table.rows >= INT32_MAX)
        return ca_fail(arena->error, "it has too many rows for a tree");
    reader state = {.error = arena->error, .table = table, .tree = tree};
    ca_annotation *annotations;
    int32_t count;
    CA_NEW(arena, annotations, table.rows);
    CA_NEW(&scratch, state.first_row, table.rows + 1);
    CA_NEW(&scratch, state.row_of, table.rows);
    CA_NEW(&scratch, state.node_of, table.rows);
    CA_TRY(ca_dictionary_new(&scratch, &state.ids));
    CA_TRY(read_annotations(&state, annotations, &count));
    CA_TRY(ca_tree_new(arena, annotations, count, tree));
    CA_TRY(ca_tree_reserve(arena, tree, (int32_t)table.rows));
    CA_NEW(arena, tree->given_ids, table.rows);
    CA_NEW(arena, tree->given_names, table.rows);
    CA_TRY(strip_ids(arena, table));
    CA_TRY(read_nodes(&state));
    CA_TRY(read_parents(&state));
    CA_TRY(read_terms(arena, &state));
    return refuse_cycles(&state);
}

/* A table's header has tabs between its names; the root's line of indented text has none. */
static ca_tree_form form_of(const char *text) {
    /* A spreadsheet may have used commas or semicolons, or put a title above the header. */
    if (g_regex_match_simple("^(?!\"?--)(?=.*\\bnode\\b)(?=.*\\bparent\\b).*[\t,;]", text,
                             G_REGEX_CASELESS | G_REGEX_MULTILINE, 0))
        return CA_TREE_TABLE;
    text += strspn(text, " \t\r\n");
    text += strcspn(text, "\t\r\n");
    text += strspn(text, " \t");
    return *text && *text != '\r' && *text != '\n' ? CA_TREE_TABLE : CA_TREE_TEXT;
}

static bool is_too_deep(const ca_tree *tree) {
    for (int32_t start = 1; start < tree->nodes; start++)
        for (int32_t node = start, depth = 1; node != CA_ROOT; node = tree->parent[node])
            if (depth++ > CA_MOST_TREE_DEPTH)
                return true;
    return false;
}

ca_status ca_tree_read(ca_arena *arena, const char *path, ca_tree *tree, ca_tree_form *form) {
    CA_ARENA(scratch, arena->error);
    const char *text, *columns[COLUMNS] = {"node",  "parent", "batch",     "label",     "name",
                                           "cells", "term",   "term_name", "label_term"};
    CA_TRY(ca_text_read(&scratch, path, &text));
    *form = form_of(text);
    if (*form == CA_TREE_TABLE) {
        ca_table table;
        CA_TRY(ca_table_read_some(arena, path, (ca_names){columns, COLUMNS}, NAME, &table));
        CA_TRY_IN(tree_from_table(arena, table, tree), arena->error, "%s", path);
    } else {
        CA_TRY_IN(ca_tree_from_text(arena, text, tree), arena->error, "%s", path);
    }
    if (tree->annotation_count == 0)
        return ca_fail(arena->error, "%s: the tree holds no annotation", path);
    if (is_too_deep(tree))
        return ca_fail(arena->error, "%s: the tree is deeper than the limit of %d levels", path,
                       CA_MOST_TREE_DEPTH);
    return CA_OK;
}
