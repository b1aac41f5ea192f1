/* The library's calls in memory, and the arrays of their results. */
#include "api/in_memory.h"
#include "comm/message.h"
#include "commands/common/request.h"
#include "io/model_file.h"
#include "io/tree_file.h"

#include <math.h>
#include <string.h>

_Static_assert((int)CELLARBOR_LABELLED == CA_LABELLED && (int)CELLARBOR_NEW_TYPE == CA_NEW_TYPE &&
                   (int)CELLARBOR_UNSURE == CA_UNSURE && (int)CELLARBOR_DOUBLET == CA_DOUBLET &&
                   (int)CELLARBOR_EMPTY == CA_EMPTY && (int)CELLARBOR_EXCLUDED == CA_EXCLUDED,
               "the reasons have the same numbers");

/* What the caller gets a pointer to comes first. */
typedef struct {
    union {
        cellarbor_tree tree;
        cellarbor_model model;
        cellarbor_labels labels;
    };
    ca_arena arena;
    ca_snapshot file; /* of a tree or a model */
    ca_tree read_tree;
    ca_model read_model;
    int rank, ranks;
} result;

typedef struct call call;
struct call {
    const char *command;
    ca_status (*work)(ca_run *run, const call *self);
    bool has_dataset;
    const cellarbor_dataset *dataset;
    const char *const *options;
    const result *given;
    const char *path;
    result *made;
};

static void free_result(void *first) {
    result *self = first;
    if (self)
        ca_arena_clear(&self->arena);
    g_free(self);
}

static ca_status do_work(ca_run *run, void *state) {
    const call *self = state;
    const ca_context *context = run->context;
    self->made->arena.error = context->error;
    self->made->rank = context->comm->rank;
    self->made->ranks = context->comm->ranks;

    if (self->has_dataset)
        CA_TRY(ca_studies_of_caller(run->arena, self->dataset, context->progress, &run->inputs,
                                    &run->studies));
    return self->work(run, self);
}

/* `made` points to the caller's pointer, which gets NULL if it fails; or is NULL. */
static cellarbor_status perform(cellarbor_context *context, call self, void *made) {
    ca_error error;
    cellarbor_context plain = {0};
    context = context ? context : &plain;
    self.made = g_new0(result, 1);
    const ca_request request = {self.command, self.options, .work = do_work, .state = &self,
                                .caller = context};
    const cellarbor_status status = ca_request_run(&request, &error);
    g_strlcpy(context->message, error.message, sizeof context->message);
    if (status != CELLARBOR_OK || !made)
        free_result(g_steal_pointer(&self.made));
    if (made)
        memcpy(made, (const void *)&self.made, sizeof(void *));
    return status;
}

#define COPY_COLUMN(arena, to, dataset, items)                                                     \
    CA_ASSIGN(to, ca_in_input_order(arena, dataset, items, sizeof *(items)))

static ca_status gather_rows(ca_comm *comm, ca_arena *arena, const ca_dataset *dataset,
                             const void *own, int64_t size, const void **all) {
    CA_ARENA(scratch, comm->error);
    ca_received rows;
    CA_TRY(ca_comm_gather(comm, &scratch, own, dataset->cells.count * size, CA_ALL_RANKS, &rows));
    CA_ASSIGN(*all, ca_in_input_order(arena, dataset, rows.data, (size_t)size));
    return CA_OK;
}

/* Gives every rank a copy of rank 0's. The others pass none. */
static ca_status share_names(ca_comm *comm, ca_arena *arena, ca_names names,
                             const char *const **copy) {
    ca_names all;
    CA_TRY(ca_comm_gather_names(comm, arena, names, CA_ALL_RANKS, &all));
    *copy = all.items;
    return CA_OK;
}

static ca_status list_nodes(ca_comm *comm, ca_arena *arena, const ca_tree *tree,
                            cellarbor_nodes *nodes) {
    CA_ARENA(scratch, comm->error);
    ca_names ids = {0}, names = {0};
    if (comm->rank == 0)
        CA_TRY(ca_tree_names(&scratch, tree, &ids, &names));
    CA_NEW_COPY(arena, nodes->parents, tree->parent, nodes->count = tree->nodes);
    CA_TRY(share_names(comm, arena, ids, &nodes->ids));
    return share_names(comm, arena, names, &nodes->names);
}

static ca_status list_labels(ca_comm *comm, ca_arena *arena, const ca_tree *tree,
                             cellarbor_tree *arrays) {
    const int32_t count = arrays->labels = tree->annotation_count;
    const char **batches, **names;
    float *supports;
    CA_NEW(arena, batches, count);
    CA_NEW(arena, names, count);
    CA_NEW_COPY(arena, arrays->label_nodes, tree->node_of, count);
    CA_NEW(arena, supports, count);
    for (int32_t at = 0; at < count; at++) {
        CA_FORMAT(arena, batches[at], "%s", tree->annotations[at].batch);
        CA_FORMAT(arena, names[at], "%s", tree->annotations[at].label);
        supports[at] = tree->standings ? (float)tree->standings[at].support : NAN;
    }
    arrays->label_batches = batches;
    arrays->label_names = names;
    arrays->label_supports = supports;
    return ca_comm_broadcast(comm, supports, count * (int64_t)sizeof *supports, 0);
}

static ca_status list_cells(const ca_context *context, ca_arena *arena, const ca_harmonized *found,
                            cellarbor_tree *arrays) {
    CA_ARENA(scratch, context->error);
    const ca_dataset *dataset = &found->dataset;
    const ca_matrix embedding = found->embedding.rows;
    int32_t *node_of;
    float *rows;
    arrays->cells = dataset->cells.total;
    arrays->dimensions = embedding.cols;
    CA_TRY(ca_tree_nodes_of(&scratch, &found->built.tree, found->annotations.annotation_of,
                            arrays->cells, &node_of));
    COPY_COLUMN(arena, arrays->cell_nodes, dataset, node_of);
    CA_FETCH(context->device, &scratch, rows, embedding, embedding.rows * embedding.cols);
    return gather_rows(context->comm, arena, dataset, rows, embedding.cols * (int64_t)sizeof *rows,
                       (const void **)&arrays->embedding);
}

static ca_status harmonize(ca_run *run, const call *self) {
    ca_comm *comm = run->context->comm;
    result *made = self->made;
    ca_harmonized found;
    const char *path;
    ca_tree_form form;
    CA_TRY(ca_run_harmonize(run, &found));
    const ca_tree *tree = &found.built.tree;
    CA_TRY(list_nodes(comm, &made->arena, tree, &made->tree.nodes));
    CA_TRY(list_labels(comm, &made->arena, tree, &made->tree));
    CA_TRY(list_cells(run->context, &made->arena, &found, &made->tree));
    CA_TRY(ca_snapshot_path(run->arena, &path));
    if (comm->rank == 0)
        CA_TRY(ca_tree_write_table(tree, path, comm->error));
    CA_TRY(ca_snapshot_share(comm, &made->arena, path, &made->file));
    return ca_tree_read(&made->arena, path, &made->read_tree, &form);
}

static void describe_model(result *made) {
    const ca_model *model = &made->read_model;
    const ca_taxonomy *tree = &model->taxonomy;
    made->model = (cellarbor_model){
        {(int32_t)tree->ids.count, tree->parent, tree->ids.items, tree->names.items},
        (int32_t)model->labels.count,
        model->label_nodes,
        model->genes.count,
        model->genes.items};
}

static ca_status train(ca_run *run, const call *self) {
    ca_comm *comm = run->context->comm;
    result *made = self->made;
    const char *path;
    CA_TRY(ca_snapshot_path(run->arena, &path));
    CA_TRY(ca_run_train(run, self->given ? &self->given->read_tree : NULL, path));
    CA_TRY(ca_snapshot_share(comm, &made->arena, path, &made->file));
    CA_TRY(ca_model_read(&made->arena, comm, path, &made->read_model));
    describe_model(made);
    return CA_OK;
}

static ca_status load(ca_run *run, const call *self) {
    result *made = self->made;
    const char *path = self->path;
    if (!path)
        return ca_fail_usage(run->context->error, "the path is NULL");
    CA_TRY(ca_run_read_model(run, &made->arena, &path, &made->read_model));
    describe_model(made);
    return made->rank == 0 ? ca_snapshot_take(&made->arena, path, &made->file) : CA_OK;
}

/* A rank has only its part of a swarm, and only rank 0 has a result's file. */
static ca_status check_given(const call *self, ca_error *error) {
    if (!self->given)
        return ca_fail_usage(error, "the tree or the model is NULL");
    if (self->given->rank != self->made->rank || self->given->ranks != self->made->ranks)
        return ca_fail_usage(
            error,
            "the tree or the model was made on other ranks; save it there, and load it here");
    return CA_OK;
}

static ca_status save(ca_run *run, const call *self) {
    ca_error *error = run->context->error;
    CA_TRY(check_given(self, error));
    if (!self->path)
        return ca_fail_usage(error, "the path is NULL");
    return self->made->rank == 0 ? ca_snapshot_save(self->given->file, self->path, error) : CA_OK;
}

static ca_status annotate(ca_run *run, const call *self) {
    CA_TRY(check_given(self, run->context->error));
    const ca_model *model = &self->given->read_model;
    ca_arena *arena = &self->made->arena;
    cellarbor_labels *arrays = &self->made->labels;
    ca_dataset dataset;
    ca_annotated found;
    int32_t *best;
    CA_TRY(ca_run_annotate(run, model, &dataset, &found));
    const ca_labelling *labelling = &found.labelling;
    arrays->cells = dataset.cells.total;
    CA_NEW_UNSET(run->arena, best, arrays->cells);
    for (int64_t cell = 0; cell < arrays->cells; cell++)
        best[cell] = model->label_nodes[labelling->best[cell]];
    COPY_COLUMN(arena, arrays->nodes, &dataset, labelling->node);
    COPY_COLUMN(arena, arrays->best_nodes, &dataset, best);
    COPY_COLUMN(arena, arrays->reasons, &dataset, labelling->reason);
    COPY_COLUMN(arena, arrays->groups, &dataset, labelling->groups.group_of);
    COPY_COLUMN(arena, arrays->confidence, &dataset, labelling->confidence);
    COPY_COLUMN(arena, arrays->novelty, &dataset, labelling->novelty);
    const ca_probabilities own = labelling->probabilities;
    arrays->listed = own.width;
    if (own.types)
        CA_TRY(gather_rows(run->context->comm, arena, &dataset, own.types,
                           own.width * (int64_t)sizeof *own.types,
                           (const void **)&arrays->listed_types));
    return gather_rows(run->context->comm, arena, &dataset, own.values,
                       own.width * (int64_t)sizeof *own.values,
                       (const void **)&arrays->probabilities);
}

cellarbor_status cellarbor_harmonize(cellarbor_context *context, const cellarbor_dataset *dataset,
                                     const char *const *options, cellarbor_tree **tree) {
    return perform(context, (call){"harmonize", harmonize, true, dataset, .options = options},
                   tree);
}

cellarbor_status cellarbor_train(cellarbor_context *context, const cellarbor_dataset *dataset,
                                 const cellarbor_tree *tree, const char *const *options,
                                 cellarbor_model **model) {
    return perform(context,
                   (call){"train", train, true, dataset, options, .given = (const void *)tree},
                   model);
}

cellarbor_status cellarbor_annotate(cellarbor_context *context, const cellarbor_dataset *dataset,
                                    const cellarbor_model *model, const char *const *options,
                                    cellarbor_labels **labels) {
    return perform(
        context, (call){"annotate", annotate, true, dataset, options, .given = (const void *)model},
        labels);
}

/* Loading and saving run as `inspect` does, which starts no GPU. */
cellarbor_status cellarbor_model_load(cellarbor_context *context, const char *path,
                                      cellarbor_model **model) {
    return perform(context, (call){"inspect", load, .path = path}, model);
}

cellarbor_status cellarbor_model_save(cellarbor_context *context, const cellarbor_model *model,
                                      const char *path) {
    return perform(context, (call){"inspect", save, .given = (const void *)model, .path = path},
                   NULL);
}

cellarbor_status cellarbor_tree_save(cellarbor_context *context, const cellarbor_tree *tree,
                                     const char *path) {
    return perform(context, (call){"inspect", save, .given = (const void *)tree, .path = path},
                   NULL);
}

void cellarbor_tree_free(cellarbor_tree *tree) {
    free_result(tree);
}

void cellarbor_model_free(cellarbor_model *model) {
    free_result(model);
}

void cellarbor_labels_free(cellarbor_labels *labels) {
    free_result(labels);
}
