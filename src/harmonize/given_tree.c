/* A tree that a curator has edited, on the labels of this run's studies. */
#include "harmonize/harmonize.h"

#include "base/files.h"
#include "io/tree_file.h"

enum { MOST_LISTED = 8 };

typedef struct {
    const ca_dataset *dataset;
    const ca_labelled *labelled;
    ca_tree file;
    ca_tree_form form;
    int32_t *row_of; /* each of the studies' annotations' in the file, or -1 */
    ca_error *error;
} given;

/* The labels of one batch that have no row. */
static ca_status list_rowless(ca_arena *arena, const given *self, const char *batch,
                              ca_names *labels) {
    *labels = (ca_names){0};
    CA_NEW(arena, labels->items, self->labelled->count);
    for (int32_t at = 0; at < self->labelled->count; at++) {
        const ca_annotation *own = &self->labelled->annotations[at];
        if (self->row_of[at] < 0 && ca_same_text(own->batch, batch))
            labels->items[labels->count++] = own->label;
    }
    return CA_OK;
}

static ca_status refuse_row(const given *self, ca_annotation row) {
    CA_ARENA(scratch, self->error);
    ca_names rowless;
    const ca_names batches = self->dataset->batches;
    const char *batch = ca_file_path_of(&self->dataset->file_names, row.batch);
    if (*batch && ca_names_find(batches, batch) < 0)
        return ca_fail(self->error,
                       "no cell has the label '%s' in batch '%s', as the batches are %s; give the "
                       "files and --batch-key that the tree was made with, or remove its rows",
                       row.label, row.batch, CA_PREVIEW(batches, MOST_LISTED, 1000));
    CA_TRY(list_rowless(&scratch, self, batch, &rowless));
    if (!rowless.count)
        return ca_fail(self->error, "no cell has the label '%s' in batch '%s'; remove its row",
                       row.label, row.batch);
    return ca_fail(self->error,
                   "no cell has the label '%s' in batch '%s', and no row has its %s; restore the "
                   "label, which a spreadsheet may have made a number or a date. To rename a "
                   "type, edit the column 'name'",
                   row.label, row.batch, CA_PREVIEW(rowless, MOST_LISTED, 1000));
}

static bool is_excluded(const ca_dataset *dataset, ca_annotation row) {
    const char *batch = ca_file_path_of(&dataset->file_names, row.batch);
    return dataset->exclusion_of && ca_names_find(dataset->shown.labels, row.label) >= 0 &&
           (!*batch || ca_names_find(dataset->shown.batches, batch) >= 0);
}

static ca_status check_rows(const given *self, int64_t *excluded) {
    CA_ARENA(scratch, self->error);
    bool *is_used;
    CA_NEW(&scratch, is_used, self->file.annotation_count);
    for (int32_t at = 0; at < self->labelled->count; at++)
        if (self->row_of[at] >= 0)
            is_used[self->row_of[at]] = true;
    *excluded = 0;
    for (int32_t row = 0; row < self->file.annotation_count; row++) {
        if (!is_used[row] && !is_excluded(self->dataset, self->file.annotations[row]))
            return refuse_row(self, self->file.annotations[row]);
        *excluded += !is_used[row];
    }
    return CA_OK;
}

static ca_status check_labels(const given *self) {
    CA_ARENA(scratch, self->error);
    for (int32_t at = 0; at < self->labelled->count; at++) {
        const char *batch = self->labelled->annotations[at].batch;
        ca_names rowless;
        if (self->row_of[at] >= 0)
            continue;
        CA_TRY(list_rowless(&scratch, self, batch, &rowless));
        return ca_fail(self->error,
                       "batch '%s' has labels without a row: %s; add their rows, leave their cells "
                       "out with --ignore-label, or add a whole new study with 'cellarbor graft'",
                       batch, CA_PREVIEW(rowless, MOST_LISTED, 1000));
    }
    return CA_OK;
}

/* A row's name may be blank. Of a node's names the first counts, as wherever a tree is read. */
static ca_status check_nodes(const ca_context *context, const ca_tree *file) {
    ca_error *error = context->error;
    CA_ARENA(scratch, error);
    ca_names ids, names;
    ca_dictionary *taken;
    const char **given_name;
    int32_t *owner;
    bool *is_noted;
    CA_TRY(ca_tree_names(&scratch, file, &ids, &names));
    CA_TRY(ca_dictionary_new(&scratch, &taken));
    CA_NEW(&scratch, given_name, file->nodes);
    CA_NEW(&scratch, owner, file->nodes);
    CA_NEW(&scratch, is_noted, file->nodes);
    given_name[CA_ROOT] = CA_ROOT_NAME;
    for (int32_t node = 1; file->lineages && node < file->nodes; node++)
        given_name[node] = file->lineages[node].name;
    for (int32_t row = 0; file->given_names && row < file->annotation_count; row++) {
        const int32_t node = file->node_of[row];
        const char *name = file->given_names[row], **known = &given_name[node];
        if (name && *known && !ca_same_text(name, *known) && !is_noted[node]) {
            is_noted[node] = true;
            ca_progress_note(context->progress,
                             "node '%s' is named '%s' by its first row, and not '%s'",
                             ids.items[node], *known, name);
        }
        *known = *known ? *known : name;
    }
    for (int32_t node = 0; node < file->nodes; node++) {
        if (!given_name[node])
            continue;
        const int64_t known = ca_dictionary_names(taken).count;
        const int32_t number = ca_dictionary_add(taken, given_name[node]);
        if (number < known)
            return ca_fail(error, "nodes '%s' and '%s' are both named '%s'; rename one",
                           ids.items[owner[number]], ids.items[node], given_name[node]);
        owner[number] = node;
    }
    return CA_OK;
}

static ca_status read_given(const ca_context *context, ca_arena *arena, const char *path,
                            const ca_harmonized *studies, given *self) {
    *self = (given){&studies->dataset, &studies->annotations.labelled, .error = context->error};
    CA_TRY(ca_tree_read(arena, path, &self->file, &self->form));
    CA_NEW(arena, self->row_of, self->labelled->count);
    int64_t excluded;
    CA_TRY_IN(ca_find_tree_rows(self->dataset, &self->file, self->form, self->labelled->annotations,
                                self->labelled->count, self->row_of, self->error),
              self->error, "%s", path);
    CA_TRY_IN(check_rows(self, &excluded), self->error, "%s", path);
    if (excluded)
        ca_progress_note(context->progress,
                         "%s: rows that are skipped, as their cells are all excluded: %lld", path,
                         (long long)excluded);
    return CA_OK;
}

/* Marks the nodes that have an annotation at or below them. */
static ca_status find_filled(ca_arena *arena, const ca_tree *tree, bool **is_filled) {
    CA_NEW(arena, *is_filled, tree->nodes);
    for (int32_t at = 0; at < tree->annotation_count; at++)
        for (int32_t node = tree->node_of[at]; node >= 0 && !(*is_filled)[node];
             node = tree->parent[node])
            (*is_filled)[node] = true;
    return CA_OK;
}

/* Drops the nodes whose labels are all excluded. One that the curator left empty stays. */
static ca_status prune(const ca_tree *file, ca_tree *tree, ca_error *error) {
    CA_ARENA(scratch, error);
    bool *is_filled, *was_filled;
    int32_t *becomes, nodes = 1;
    CA_TRY(find_filled(&scratch, tree, &is_filled));
    CA_TRY(find_filled(&scratch, file, &was_filled));
    for (int32_t empty = 1; empty < tree->nodes; empty++)
        for (int32_t node = empty; !was_filled[empty] && node >= 0 && !is_filled[node];
             node = tree->parent[node])
            is_filled[node] = true;
    CA_NEW(&scratch, becomes, tree->nodes);
    for (int32_t node = 1; node < tree->nodes; node++)
        becomes[node] = is_filled[node] ? nodes++ : -1;
    for (int32_t node = 1; node < tree->nodes; node++)
        if (is_filled[node]) {
            tree->parent[becomes[node]] = becomes[tree->parent[node]];
            tree->lineages[becomes[node]] = tree->lineages[node];
        }
    for (int32_t at = 0; at < tree->annotation_count; at++)
        tree->node_of[at] = tree->node_of[at] < 0 ? -1 : becomes[tree->node_of[at]];
    tree->nodes = nodes;
    return CA_OK;
}

/* A node whose own labels are all excluded goes on as a lineage. */
static ca_status transfer(ca_arena *arena, const given *self, ca_tree *tree) {
    const ca_tree *file = &self->file;
    const int32_t count = self->labelled->count;
    ca_names ids, names;
    bool *is_labelled;
    CA_TRY(ca_tree_names(arena, file, &ids, &names));
    CA_TRY(ca_tree_new(arena, self->labelled->annotations, count, tree));
    CA_TRY(ca_tree_reserve(arena, tree, file->nodes));
    CA_NEW(arena, tree->given_ids, count);
    CA_NEW(arena, tree->given_names, count);
    CA_NEW(arena, tree->given_supports, count);
    CA_NEW(arena, is_labelled, file->nodes);
    if (file->terms)
        CA_NEW(arena, tree->terms, count);
    for (int32_t at = 0; at < count; at++) {
        const int32_t row = self->row_of[at];
        if (row < 0)
            continue;
        const int32_t node = tree->node_of[at] = file->node_of[row];
        is_labelled[node] = true;
        tree->given_ids[at] = ids.items[node];
        tree->given_names[at] = self->form == CA_TREE_TABLE ? names.items[node] : NULL;
        tree->given_supports[at] = file->given_supports ? file->given_supports[row] : 1;
        if (file->terms)
            tree->terms[at] = file->terms[row];
    }
    for (int32_t node = 1; node < file->nodes; node++) {
        ca_lineage lineage = file->lineages ? file->lineages[node] : (ca_lineage){0};
        if (lineage.id || !is_labelled[node]) {
            lineage.id = ids.items[node];
            lineage.name = names.items[node];
        }
        ca_tree_add_lineage(tree, lineage, file->parent[node]);
    }
    return prune(file, tree, arena->error);
}

ca_status ca_given_tree_to_extend(const ca_context *context, ca_arena *arena, const char *path,
                                  const ca_harmonized *studies, ca_tree *tree) {
    given self;
    CA_TRY(read_given(context, arena, path, studies, &self));
    return transfer(arena, &self, tree);
}

ca_status ca_given_tree_whole(const ca_context *context, ca_arena *arena, const char *path,
                              const ca_harmonized *studies, ca_tree *tree) {
    given self;
    CA_TRY(ca_path_enter_folder(arena, "tree.tsv", &path));
    CA_TRY(read_given(context, arena, path, studies, &self));
    CA_TRY_IN(check_labels(&self), self.error, "%s", path);
    CA_TRY_IN(check_nodes(context, &self.file), self.error, "%s", path);
    CA_TRY(transfer(arena, &self, tree));
    return ca_tree_renumber(tree, self.error);
}
