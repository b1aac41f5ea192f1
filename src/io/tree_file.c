#include "io/tree_file.h"

#include "base/sizes.h"
#include "io/fields.h"
#include "io/table.h"
#include "io/text_file.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/*
 * OTHarmonizer's form: a line for each node, with four dashes for each level and then, in quotes,
 * its annotations joined by &. The form has no escapes, so a label with & reads back as two.
 * A lineage is ours: its name in square brackets, without quotes.
 */

#define INDENT "----"

/* Every character at which Python's str.splitlines breaks. */
static const char *const line_breaks[][2] = {
    {"\n", "\\n"},         {"\r", "\\r"},        {"\v", "\\v"},     {"\f", "\\f"},
    {"\x1c", "\\x1c"},     {"\x1d", "\\x1d"},    {"\x1e", "\\x1e"}, {"\xc2\x85", "\\x85"},
    {"\u2028", "\\u2028"}, {"\u2029", "\\u2029"}};

static void append_escaped(GString *text, const char *plain) {
    g_autoptr(GString) escaped = g_string_new(plain);
    for (int at = 0; at < CA_COUNT(line_breaks); at++)
        g_string_replace(escaped, line_breaks[at][0], line_breaks[at][1], 0);
    g_string_append(text, escaped->str);
}

static ca_status append_members(GString *text, const ca_tree *tree, const ca_outline *outline,
                                int32_t node, ca_error *error) {
    CA_ARENA(scratch, error);
    for (int64_t at = outline->starts[node]; at < outline->starts[node + 1]; at++) {
        const char *plain;
        CA_TRY(ca_annotation_text(&scratch, tree->annotations[outline->members[at]], &plain));
        g_string_append_c(text, at == outline->starts[node] ? '\'' : '&');
        append_escaped(text, plain);
    }
    g_string_append(text, "'\n");
    return CA_OK;
}

ca_status ca_tree_to_text(ca_arena *arena, const ca_tree *tree, const char **text) {
    CA_ARENA(scratch, arena->error);
    ca_outline outline;
    ca_names ids, names;
    CA_TRY(ca_outline_new(&scratch, tree, NULL, &outline));
    CA_TRY(ca_tree_names(&scratch, tree, &ids, &names));
    g_autoptr(GString) lines = g_string_new("'" CA_ROOT_NAME "'\n");
    for (int32_t place = 1; place < tree->nodes; place++) {
        const int32_t node = outline.order[place];
        for (int32_t level = 0; level < outline.depth[node]; level++)
            g_string_append(lines, INDENT);
        if (ca_outline_member_count(&outline, node)) {
            CA_TRY(append_members(lines, tree, &outline, node, arena->error));
            continue;
        }
        g_string_append_c(lines, '[');
        append_escaped(lines, names.items[node]);
        g_string_append(lines, "]\n");
    }
    CA_FORMAT(arena, *text, "%s", lines->str);
    return CA_OK;
}

typedef struct {
    ca_arena *arena;
    ca_tree *tree;
    ca_annotation *annotations;
    ca_dictionary *seen;
    int32_t *path; /* the nodes from the root to the last one read */
    int64_t levels;
} parser;

/* Drops the blanks and then the quotes at both ends, which need not pair up. */
static char *unquote(char *text) {
    text = g_strstrip(text);
    text += strspn(text, "'");
    for (size_t length = strlen(text); length && text[length - 1] == '\''; length--)
        text[length - 1] = '\0';
    return text;
}

static ca_status add_annotation(parser *state, const char *text, int32_t node) {
    ca_error *error = state->arena->error;
    const int32_t annotation = state->tree->annotation_count;
    if (ca_dictionary_add(state->seen, text) != annotation)
        return ca_fail(error,
                       "'%s' is in the tree twice; if a label holds &, use the tree's table, as "
                       "every & splits here",
                       text);
    char *copy;
    CA_FORMAT(state->arena, copy, "%s", text);
    char *dash = *copy ? strchr(copy + 1, '-') : NULL;
    if (dash)
        *dash = '\0';
    state->annotations[annotation] =
        (ca_annotation){.batch = dash ? copy : "", .label = dash ? dash + 1 : copy};
    state->tree->node_of[state->tree->annotation_count++] = node;
    return CA_OK;
}

static ca_status parse_line(parser *state, char *line) {
    ca_error *error = state->arena->error;
    const size_t dashes = strspn(line, "-");
    const int64_t level = (int64_t)(dashes / strlen(INDENT));
    const bool is_lineage = *g_strchug(line + dashes) == '[' && g_str_has_suffix(line, "]");
    char *members = unquote(line + dashes);
    if ((level == 0) != (state->levels == 0))
        return ca_fail(error, "expected one root and then lines indented by " INDENT
                              ", or a table with tabs between node, parent, batch and label");
    if (level > state->levels)
        return ca_fail(error, "it is indented by more than one level past the line before");
    state->levels = level + 1;
    if (level == 0)
        return CA_OK;
    if (!*members)
        return ca_fail(error, "the node has no label");
    const int32_t node = state->path[level] = state->tree->nodes++;
    state->tree->parent[node] = state->path[level - 1];
    if (is_lineage && strlen(members) > 2)
        CA_FORMAT(state->arena, state->tree->lineages[node].name, "%.*s", (int)strlen(members) - 2,
                  members + 1);
    while (members && !is_lineage)
        CA_TRY(add_annotation(state, strsep(&members, "&"), node));
    return CA_OK;
}

ca_status ca_tree_from_text(ca_arena *arena, const char *text, ca_tree *tree) {
    CA_ARENA(scratch, arena->error);
    int64_t room = 1;
    for (const char *at = text; *at; at++)
        room += *at == '&' || *at == '\n' || *at == '\r';
    if (room >= INT32_MAX)
        return ca_fail(arena->error, "it has too many lines for a tree");
    parser state = {.arena = arena, .tree = tree};
    char *rest;
    CA_FORMAT(&scratch, rest, "%s", text);
    CA_NEW(arena, state.annotations, room);
    CA_NEW(&scratch, state.path, room);
    CA_TRY(ca_dictionary_new(&scratch, &state.seen));
    CA_TRY(ca_tree_new(arena, state.annotations, (int32_t)room, tree));
    CA_TRY(ca_tree_reserve(arena, tree, (int32_t)room));
    tree->annotation_count = 0;
    for (int64_t number = 1; *rest; number++) {
        char *line = ca_cut_line(&rest);
        if (*line)
            CA_TRY_IN(parse_line(&state, line), arena->error, "line %" PRId64, number);
    }
    return CA_OK;
}

enum { STANDING_COLUMNS = 4 };

static void write_standing(ca_table_writer *writer, const ca_tree *tree, ca_names ids,
                           ca_standing standing) {
    const char *words[] = {"with", "under", "above", "beside"};
    const int32_t node = standing.rival < 0 ? CA_ROOT : tree->node_of[standing.rival];
    g_autofree char *place = g_strjoin(" ", words[standing.runner_up], ids.items[node], NULL);
    ca_table_real(writer, round(standing.support * 100) / 100);
    ca_table_text(writer, isnan(standing.margin) ? "" : place);
    ca_table_real(writer, round(standing.margin * 10) / 10);
    ca_table_text(writer, ca_conflict_name(standing.conflict));
}

static void write_terms(ca_table_writer *writer, ca_terms terms) {
    ca_table_text(writer, terms.id);
    ca_table_text(writer, terms.name);
    ca_table_text(writer, terms.own);
}

static void write_row(ca_table_writer *writer, const char *id, const char *parent,
                      ca_annotation annotation, const char *name) {
    ca_table_text(writer, id);
    ca_table_text(writer, parent);
    ca_table_text(writer, annotation.batch);
    ca_table_text(writer, annotation.label);
    ca_table_text(writer, name);
    ca_table_integer(writer, annotation.cells);
}

static void finish_lineage(ca_table_writer *writer, const ca_tree *tree, int32_t node) {
    const ca_lineage *own = tree->lineages ? &tree->lineages[node] : NULL;
    for (int column = 0; tree->standings && column < STANDING_COLUMNS; column++)
        ca_table_text(writer, "");
    if (tree->terms)
        write_terms(writer, own && own->term ? (ca_terms){"", own->term, own->term_name}
                                             : (ca_terms){"", "", ""});
}

ca_status ca_tree_write_table(const ca_tree *tree, const char *path, ca_error *error) {
    CA_ARENA(scratch, error);
    g_autofree char *headings =
        g_strconcat("node parent batch label name cells",
                    tree->standings ? " support runner_up margin conflict" : "",
                    tree->terms ? " term term_name label_term" : "", NULL);
    g_auto(GStrv) header = g_strsplit(headings, " ", -1);
    ca_outline outline;
    ca_names ids, names;
    ca_table_writer *writer;
    CA_TRY(ca_outline_new(&scratch, tree, NULL, &outline));
    CA_REQUIRE(error, outline.starts[tree->nodes] - outline.starts[1] == tree->annotation_count);
    CA_TRY(ca_tree_names(&scratch, tree, &ids, &names));
    CA_TRY(ca_table_create(&scratch, path, ca_names_of(header), &writer));
    for (int32_t place = 1; place < tree->nodes; place++) {
        const int32_t node = outline.order[place];
        const char *id = ids.items[node], *parent = ids.items[tree->parent[node]];
        if (!ca_outline_member_count(&outline, node)) {
            write_row(writer, id, parent, (ca_annotation){"", "", 0}, names.items[node]);
            finish_lineage(writer, tree, node);
        }
        for (int64_t at = outline.starts[node]; at < outline.starts[node + 1]; at++) {
            write_row(writer, id, parent, tree->annotations[outline.members[at]],
                      names.items[node]);
            if (tree->standings)
                write_standing(writer, tree, ids, tree->standings[outline.members[at]]);
            if (tree->terms)
                write_terms(writer, tree->terms[outline.members[at]]);
        }
    }
    return ca_table_close(writer);
}

ca_status ca_tree_write_text(const ca_tree *tree, const char *path, ca_error *error) {
    CA_ARENA(scratch, error);
    const char *text;
    CA_TRY(ca_tree_to_text(&scratch, tree, &text));
    return ca_text_write(path, text, error);
}

static void append_quoted(GString *newick, const char *name) {
    g_autoptr(GString) doubled = g_string_new(name);
    g_string_replace(doubled, "'", "''", 0);
    g_string_append_printf(newick, "'%s'", doubled->str);
}

ca_status ca_tree_write_newick(const ca_tree *tree, const char *path, ca_error *error) {
    CA_ARENA(scratch, error);
    ca_outline outline;
    ca_names ids, names;
    CA_TRY(ca_outline_new(&scratch, tree, NULL, &outline));
    CA_TRY(ca_tree_names(&scratch, tree, &ids, &names));
    g_autoptr(GString) newick = g_string_new("");
    for (int32_t place = 0; place < tree->nodes; place++) {
        int32_t node = outline.order[place];
        if (outline.size[node] > 1) {
            g_string_append_c(newick, '(');
            continue;
        }
        append_quoted(newick, names.items[node]);
        const bool last = place + 1 == tree->nodes;
        for (int32_t open =
                 outline.depth[node] - (last ? 0 : outline.depth[outline.order[place + 1]]);
             open > 0; open--) {
            node = tree->parent[node];
            g_string_append_c(newick, ')');
            append_quoted(newick, names.items[node]);
        }
        g_string_append(newick, last ? ";\n" : ",");
    }
    return ca_text_write(path, newick->str, error);
}

enum { NODE, PARENT, BATCH, LABEL, NAME, CELLS, SUPPORT, TERM, TERM_NAME, LABEL_TERM, COLUMNS };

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
                     .term_name = term ? field(state, row, TERM_NAME) : NULL};
    return CA_OK;
}

/* A spreadsheet may have saved it with a decimal comma. */
static double support_of(const char *text) {
    float support;
    const bool is_read = ca_parse_number(text, strchr(text, ',') ? ',' : '.', &support);
    return is_read && support >= 0 && support < 1 ? support : 1;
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
        tree->given_supports[at] = support_of(field(state, row, SUPPORT));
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
    CA_NEW(arena, tree->given_supports, table.rows);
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
    const char *text, *columns[COLUMNS] = {"node",  "parent",  "batch", "label",     "name",
                                           "cells", "support", "term",  "term_name", "label_term"};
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
