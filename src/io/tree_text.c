/*
 * OTHarmonizer's form: a line for each node, with four dashes for each level and then, in quotes,
 * its annotations joined by &. The form has no escapes, so a label with & reads back as two.
 * A lineage is ours: its name in square brackets, without quotes.
 */
#include "io/tree_file.h"
#include "tree/outline.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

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
    for (int64_t number = 1; rest; number++) {
        const bool is_crlf = g_str_has_prefix(rest + strcspn(rest, "\r\n"), "\r\n");
        char *line = strsep(&rest, "\r\n");
        rest = is_crlf ? rest + 1 : rest;
        g_strstrip(line);
        if (*line)
            CA_TRY_IN(parse_line(&state, line), arena->error, "line %" PRId64, number);
    }
    return CA_OK;
}
