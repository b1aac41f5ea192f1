/* The cells that the user keeps out of fitting: by conditions, by labels, or by lineage. */
#include "base/files.h"
#include "dataset/open_steps.h"
#include "dataset/placement.h"
#include "io/formats.h"

#include <math.h>
#include <string.h>

enum { MOST_LISTED = 40 };

/* The outcomes of comparing a cell's value with a condition's. A sign accepts a set of them. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNLIKE = 8 };

static const struct {
    const char *text;
    int accepts;
} signs[] = {{"==", EQUAL},        {"=", EQUAL}, {"!=", LESS | GREATER | UNLIKE},
             {"<=", LESS | EQUAL}, {"<", LESS},  {">=", GREATER | EQUAL},
             {">", GREATER}};

typedef struct {
    const char *text;   /* as typed */
    const char *column; /* NULL for a label to ignore */
    const char *value;  /* in its plain form */
    int accepts;
    bool is_met;         /* some cell has had the value */
    ca_dictionary *seen; /* the column's values */
    const char *reason;
} condition;

struct ca_selection {
    condition *conditions;
    int64_t count;
    ca_error *error;
};

/* R writes TRUE and pandas True, and one study's Doublet is another's doublet. */
static char *plain_form(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text ? text : "", -1);
    g_autofree char *folded = g_utf8_casefold(valid, -1);
    return g_strstrip(g_utf8_normalize(folded, -1, G_NORMALIZE_NFKC));
}

/* A comma is decimal where a matrix in text would take it so. */
static double number_in(const char *text) {
    float rounded;
    g_autofree char *pointed = g_strdup(text);
    if (ca_text_number(text, '\t', &rounded))
        g_strdelimit(pointed, ",", '.');
    char *end;
    const double number = g_ascii_strtod(pointed, &end);
    return end == pointed || *end ? NAN : number;
}

static int compare(const char *plain, const condition *with) {
    if (strcmp(plain, with->value) == 0)
        return EQUAL;
    const double own = number_in(plain), other = number_in(with->value);
    return own < other ? LESS : own > other ? GREATER : own == other ? EQUAL : UNLIKE;
}

static bool is_ordering(const condition *self) {
    return !(self->accepts & UNLIKE) && self->accepts != EQUAL;
}

static ca_status keep_value(ca_arena *arena, const char *text, condition *self) {
    g_autofree char *plain = plain_form(text);
    const int length = (int)strlen(plain);
    const bool quoted = length > 1 && strchr("'\"", *plain) && plain[length - 1] == *plain;
    CA_FORMAT(arena, self->value, "%.*s", length - 2 * quoted, plain + quoted);
    return ca_dictionary_new(arena, &self->seen);
}

const char *ca_condition_sign(const char *text) {
    const char *sign = text + strcspn(text, "=<>");
    return sign - (sign > text && *sign == '=' && sign[-1] == '!');
}

static ca_status parse_condition(ca_arena *arena, const char *text, condition *self) {
    const char *rest = ca_condition_sign(text);
    g_autofree char *column = g_strstrip(g_strndup(text, (size_t)(rest - text)));
    int sign = 0;
    while (sign < CA_COUNT(signs) && !g_str_has_prefix(rest, signs[sign].text))
        sign++;
    if (!*column || sign == CA_COUNT(signs))
        return ca_fail_usage(arena->error,
                             "--where takes COLUMN=VALUE, such as is_primary_data=True, not '%s'; "
                             "in a shell, quote a condition with < or >",
                             text);
    self->accepts = signs[sign].accepts;
    CA_FORMAT(arena, self->column, "%s", column);
    CA_FORMAT(arena, self->reason, "by %s", column);
    CA_TRY(keep_value(arena, rest + strlen(signs[sign].text), self));
    if (is_ordering(self) && isnan(number_in(self->value)))
        return ca_fail_usage(arena->error, "--where '%s': %s needs a number", text,
                             signs[sign].text);
    return CA_OK;
}

ca_status ca_selection_new(ca_arena *arena, const ca_dataset_settings *settings,
                           ca_selection **selection) {
    g_auto(GStrv) where = g_strsplit(settings->where ? settings->where : "", "\n", -1);
    g_auto(GStrv) ignored =
        g_strsplit(settings->ignored_labels ? settings->ignored_labels : "", "\n", -1);
    const int64_t conditions = g_strv_length(where);
    ca_selection *self;
    CA_NEW(arena, self, 1);
    *self = (ca_selection){.count = conditions + g_strv_length(ignored), .error = arena->error};
    CA_NEW(arena, self->conditions, self->count);
    for (int64_t at = 0; at < self->count; at++) {
        condition *next = &self->conditions[at];
        CA_FORMAT(arena, next->text, "%s", at < conditions ? where[at] : ignored[at - conditions]);
        if (at >= conditions)
            *next =
                (condition){next->text, .accepts = LESS | GREATER | UNLIKE, .reason = "by label"};
        CA_TRY(at < conditions ? parse_condition(arena, next->text, next)
                               : keep_value(arena, next->text, next));
    }
    *selection = self;
    return CA_OK;
}

bool ca_selection_is_empty(const ca_selection *self) {
    return self->count == 0;
}

static bool same_column(const condition *one, const condition *other) {
    return ca_same_text(one->column, other->column);
}

/* A value passes if it equals any that is asked for, and meets the column's other conditions. */
static bool passes(ca_selection *self, condition *first, const char *value) {
    g_autofree char *plain = plain_form(value);
    bool has_choices = false, is_chosen = false, meets_others = true;
    if (value && ca_dictionary_names(first->seen).count <= MOST_LISTED)
        ca_dictionary_add(first->seen, value);
    for (condition *next = first; next < self->conditions + self->count; next++) {
        if (!same_column(first, next))
            continue;
        const int outcome = compare(plain, next);
        next->is_met |= is_ordering(next) ? outcome != UNLIKE : outcome == EQUAL;
        has_choices |= next->accepts == EQUAL;
        is_chosen |= next->accepts == EQUAL && outcome == EQUAL;
        meets_others &= next->accepts == EQUAL || next->accepts & outcome;
    }
    return meets_others && (is_chosen || !has_choices);
}

/* Such a value would fail a range without a word, as 1,200 would fail >500. */
static ca_status require_numbers(const ca_selection *self, const condition *first,
                                 ca_names values) {
    const condition *range = first, *end = self->conditions + self->count;
    while (range < end && !(same_column(first, range) && is_ordering(range)))
        range++;
    for (int64_t at = 0; range < end && at < values.count; at++) {
        g_autofree char *plain = plain_form(values.items[at]);
        if (isnan(number_in(plain)) && !ca_text_is_missing(plain))
            return ca_fail(self->error,
                           "--where '%s': the column has '%s', which should be a number without "
                           "thousands separators",
                           range->text, values.items[at]);
    }
    return CA_OK;
}

/* A value that is asked for just as the table spells it is matched as text. */
static ca_status read_numbers(ca_arena *arena, const ca_selection *self, const condition *first,
                              ca_commas commas, ca_names *values) {
    const condition *number = NULL;
    for (const condition *next = first; next < self->conditions + self->count; next++) {
        if (!first->column || !same_column(first, next) || isnan(number_in(next->value)))
            continue;
        const bool is_unclear = ca_may_group_thousands(next->value);
        if (is_unclear && commas && is_ordering(next))
            return ca_fail(self->error,
                           "--where '%s': beside the table's decimal commas, %s is unclear; write "
                           "it without a thousands separator, or with fewer or more decimals",
                           next->text, next->value);
        number = is_unclear && !is_ordering(next) ? number : next;
    }
    if (!number)
        return CA_OK;
    const char *unclear;
    CA_NEW_COPY(arena, values->items, values->items, values->count);
    CA_TRY(ca_respell_numbers(arena, commas, *values, &unclear));
    if (unclear)
        return ca_fail(self->error,
                       "--where '%s': the column has '%s', which is unclear beside decimal commas; "
                       "save the table with one decimal mark and no thousands separators",
                       number->text, unclear);
    return CA_OK;
}

static ca_status select_by(ca_selection *self, condition *first, ca_names text, ca_commas commas,
                           ca_names reasons) {
    CA_ARENA(scratch, self->error);
    ca_names values;
    int32_t *value_of;
    bool *passed; /* the missing value comes first */
    CA_TRY(ca_number_distinct(&scratch, text, &values, &value_of));
    CA_TRY(read_numbers(&scratch, self, first, commas, &values));
    CA_TRY(require_numbers(self, first, values));
    CA_NEW(&scratch, passed, values.count + 1);
    for (int64_t at = 0; at <= values.count; at++)
        passed[at] = passes(self, first, at ? values.items[at - 1] : NULL);
    for (int64_t cell = 0; cell < text.count; cell++)
        if (!passed[value_of[cell] + 1] && !reasons.items[cell])
            reasons.items[cell] = first->reason;
    return CA_OK;
}

static condition *first_of_column(const ca_selection *self, const condition *any) {
    condition *first = self->conditions;
    while (!same_column(first, any))
        first++;
    return first;
}

ca_status ca_select_by_columns(ca_selection *self, const ca_study_file *file, ca_names reasons) {
    for (condition *next = self->conditions; next < self->conditions + self->count; next++) {
        CA_ARENA(scratch, self->error);
        ca_names text;
        if (!next->column || next != first_of_column(self, next))
            continue;
        CA_TRY_IN(ca_study_column(&scratch, file, next->column, &text), self->error, "--where '%s'",
                  next->text);
        const bool in_table = file->obs && ca_names_find(file->obs->columns, next->column) >= 0;
        CA_TRY_IN(select_by(self, next, text, in_table ? file->obs->commas : CA_NO_COMMAS, reasons),
                  self->error, "%s", file->path);
    }
    return CA_OK;
}

ca_status ca_select_by_labels(ca_selection *self, ca_names labels, ca_names reasons) {
    for (condition *next = self->conditions; next < self->conditions + self->count; next++)
        if (!next->column)
            return select_by(self, next, labels, CA_NO_COMMAS, reasons);
    return CA_OK;
}

static bool has_met_choice(const ca_selection *self, const condition *like) {
    for (const condition *next = self->conditions; next < self->conditions + self->count; next++)
        if (same_column(next, like) && next->accepts == EQUAL && next->is_met)
            return true;
    return false;
}

ca_status ca_selection_check(const ca_context *context, const ca_selection *self) {
    for (const condition *next = self->conditions; next < self->conditions + self->count; next++) {
        if (next->is_met)
            continue;
        if (is_ordering(next) || (next->accepts == EQUAL && !has_met_choice(self, next)))
            return ca_fail(self->error, "--where '%s': no cell passes; the column has %s",
                           next->text,
                           CA_PREVIEW(ca_dictionary_names(first_of_column(self, next)->seen),
                                      MOST_LISTED, 1400));
        ca_progress_note(context->progress, "%s '%s': no cell has that %s%s",
                         next->column ? "--where" : "--ignore-label", next->text,
                         next->column ? "value" : "label",
                         strchr(next->value, ',') ? "; for several, repeat the option" : "");
    }
    return CA_OK;
}

/* A node is known by its id, by its name, or by a label that no other node has. */
static ca_status find_node(const ca_placement *placement, const char *wanted, int32_t *node,
                           ca_error *error) {
    const ca_names names = placement->taxonomy.names;
    *node = (int32_t)ca_names_find(placement->taxonomy.ids, wanted);
    if (*node < 0)
        *node = (int32_t)ca_names_find(names, wanted);
    if (*node >= 0)
        return CA_OK;
    int32_t other;
    *node = ca_tree_find_label(&placement->tree, wanted, &other);
    if (other >= 0)
        return ca_fail(error, "the label '%s' is in both %s and %s; give one of those ids", wanted,
                       placement->taxonomy.ids.items[*node], placement->taxonomy.ids.items[other]);
    if (*node < 0)
        return ca_fail(
            error, "there is no node '%s'; the nodes are %s", wanted,
            CA_PREVIEW(((ca_names){names.items + 1, names.count - 1}), MOST_LISTED, 1400));
    return CA_OK;
}

ca_status ca_select_subtree(ca_arena *arena, const ca_dataset *dataset, bool **inside,
                            const char **reason) {
    ca_error *error = arena->error;
    const ca_dataset_settings *settings = &dataset->settings;
    *inside = NULL;
    if (!settings->subtree)
        return settings->earlier_atlas
                   ? ca_fail_usage(error, "--atlas needs --subtree; 'graft' adds to an atlas")
                   : CA_OK;
    const char *path = settings->earlier_atlas ? settings->earlier_atlas : settings->given_tree;
    if (!path && !settings->read_tree)
        return ca_fail_usage(error, "--subtree needs --atlas, the folder of the earlier tree");
    ca_placement placement;
    int32_t top;
    if (path)
        CA_TRY(ca_path_enter_folder(arena, "tree.tsv", &path));
    CA_TRY(path
               ? ca_place_by_file(arena, dataset, path, &placement)
               : ca_place_by_tree(arena, dataset, *settings->read_tree, CA_TREE_TABLE, &placement));
    CA_TRY_IN(find_node(&placement, settings->subtree, &top, error), error, "%s",
              path ? path : "the tree");
    CA_FORMAT(arena, *reason, "outside %s", placement.taxonomy.names.items[top]);
    CA_NEW_UNSET(arena, *inside, dataset->cells.total);
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        (*inside)[cell] = placement.node_of[cell] >= 0 &&
                          ca_taxonomy_contains(&placement.taxonomy, top, placement.node_of[cell]);
    return CA_OK;
}
