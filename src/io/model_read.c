#include "base/checksum.h"
#include "io/h5.h"
#include "io/input_limits.h"
#include "io/model_format.h"

#include <string.h>

#define CHECK(file, condition, fault)                                                              \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return ca_h5_fail(file, "the model is damaged: %s", fault);                            \
    } while (0)

static ca_status check_format(ca_arena *arena, ca_h5 file) {
    const char *format = "";
    if (ca_h5_has_attribute(file, "format"))
        CA_TRY(ca_h5_get_text(arena, file, "format", &format));
    if (strcmp(format, CA_MODEL_FORMAT) != 0)
        return ca_h5_fail(file, "not a cellarbor model; make one with 'cellarbor train'");
    int64_t version;
    CA_TRY(ca_h5_get(file, "format_version", 1, &version));
    if (version < 1 || version > CA_MODEL_VERSION)
        return ca_h5_fail(
            file,
            "the model has format version %lld, and this cellarbor reads versions 1 to %d; "
            "%s",
            (long long)version, CA_MODEL_VERSION,
            version > CA_MODEL_VERSION ? "use a newer cellarbor" : "train it again");
    return CA_OK;
}

static ca_status shape_of(ca_arena *arena, ca_h5 file, const char *name, ca_h5_shape *shape) {
    ca_h5 dataset;
    CA_TRY(ca_h5_child(arena, file, name, &dataset));
    CA_TRY(ca_h5_shape_of(dataset, shape));
    CHECK(dataset, shape->rows > 0 && shape->cols > 0, "it is empty");
    CHECK(dataset, shape->rows <= INT32_MAX && shape->cols <= INT32_MAX, "it is too large");
    return CA_OK;
}

/* Reads some rows of a matrix of floats that must have a row for each member. */
static ca_status read_members(ca_arena *arena, ca_h5 file, const char *name, ca_share members,
                              int64_t cols, float **values) {
    CA_ARENA(scratch, file.error);
    ca_h5 dataset;
    ca_h5_shape shape;
    CA_TRY(ca_h5_child(&scratch, file, name, &dataset));
    CA_TRY(ca_h5_shape_of(dataset, &shape));
    CHECK(dataset, shape.rows == members.total && shape.cols == cols, "it has the wrong shape");
    CA_NEW_UNSET(arena, *values, members.count * cols);
    CA_TRY(ca_h5_read_rows(dataset, H5T_NATIVE_FLOAT, members.first, members.count, *values));
    int unusable = 0;
    for (int64_t at = 0; at < members.count * cols; at++)
        unusable |= !(fabsf((*values)[at]) < 1e18F);
    CHECK(dataset, !unusable, "a value is out of range");
    return CA_OK;
}

static bool rise_below(const int32_t *values, int64_t count, int64_t bound) {
    for (int64_t at = 0; at < count; at++)
        if (values[at] >= bound || values[at] <= (at ? values[at - 1] : -1))
            return false;
    return true;
}

static ca_status read_reference(ca_arena *arena, ca_h5 file, ca_model *model) {
    const char *total_genes;
    CA_TRY(ca_h5_get_text(arena, file, "total_genes", &total_genes));
    model->totals_all_genes = strcmp(total_genes, "all") == 0;
    CHECK(file, model->totals_all_genes || strcmp(total_genes, "shared") == 0,
          "total_genes is unknown");
    int64_t adapts;
    CA_TRY(ca_h5_get(file, "adapts", 1, &adapts));
    model->adapts = adapts != 0;
    CA_TRY(ca_h5_read_names(arena, file, "labels", &model->labels));
    CA_TRY(ca_h5_read_names(arena, file, "genes", &model->genes));
    CA_TRY(ca_h5_read_names(arena, file, "gene_aliases", &model->aliases));
    CHECK(file, model->aliases.count == model->genes.count, "its genes and aliases disagree");
    CHECK(file, model->labels.count >= 2, "it has fewer than two labels");
    CHECK(file, model->labels.count <= CA_MOST_TYPES, "it has more labels than the limit");
    CA_NEW(arena, model->label_cells, model->labels.count);
    CA_NEW(arena, model->shares, model->genes.count);
    CA_TRY(ca_h5_read(file, "label_cells", CA_H5_VECTOR(model->labels.count), model->label_cells));
    CA_TRY(ca_h5_read(file, "gene_shares", CA_H5_VECTOR(model->genes.count), model->shares));
    for (int64_t type = 0; type < model->labels.count; type++)
        CHECK(file, model->label_cells[type] > 0 && model->label_cells[type] <= CA_MOST_CELLS,
              "a label's number of cells is out of range");
    for (int64_t gene = 0; gene < model->genes.count; gene++)
        CHECK(file, model->shares[gene] >= 0 && isfinite(model->shares[gene]),
              "a gene's share is out of range");
    return CA_OK;
}

static bool reaches_root(const ca_taxonomy *taxonomy, int64_t node) {
    for (int64_t steps = taxonomy->ids.count; steps > 0 && node > CA_ROOT; steps--)
        node = node < taxonomy->ids.count ? taxonomy->parent[node] : -1;
    return node == CA_ROOT;
}

static ca_status read_terms(ca_arena *arena, ca_h5 file, ca_taxonomy *taxonomy) {
    taxonomy->terms = taxonomy->term_names = (ca_names){0};
    if (!ca_h5_has(file, "tree/terms"))
        return CA_OK;
    CA_TRY(ca_h5_read_names(arena, file, "tree/terms", &taxonomy->terms));
    CA_TRY(ca_h5_read_names(arena, file, "tree/term_names", &taxonomy->term_names));
    CHECK(file,
          taxonomy->terms.count == taxonomy->ids.count &&
              taxonomy->term_names.count == taxonomy->ids.count,
          "its tree's sizes disagree");
    return CA_OK;
}

static ca_status read_lineages(ca_arena *arena, ca_h5 file, ca_taxonomy *taxonomy) {
    int32_t *flags;
    CA_NEW(arena, flags, taxonomy->ids.count);
    CA_NEW(arena, taxonomy->is_lineage, taxonomy->ids.count);
    if (ca_h5_has(file, "tree/is_lineage"))
        CA_TRY(ca_h5_read(file, "tree/is_lineage", CA_H5_VECTOR(taxonomy->ids.count), flags));
    for (int64_t node = 1; node < taxonomy->ids.count; node++)
        taxonomy->is_lineage[node] = flags[node];
    return CA_OK;
}

static ca_status read_tree(ca_arena *arena, ca_h5 file, ca_model *model) {
    ca_taxonomy *taxonomy = &model->taxonomy;
    CA_TRY(ca_h5_read_names(arena, file, "tree/ids", &taxonomy->ids));
    CA_TRY(ca_h5_read_names(arena, file, "tree/names", &taxonomy->names));
    const int64_t nodes = taxonomy->ids.count;
    CHECK(file, nodes > 0 && taxonomy->names.count == nodes, "its tree's sizes disagree");
    CA_NEW(arena, taxonomy->parent, nodes);
    CA_NEW(arena, model->label_nodes, model->labels.count);
    CA_TRY(ca_h5_read(file, "tree/parents", CA_H5_VECTOR(nodes), taxonomy->parent));
    CA_TRY(ca_h5_read(file, "label_nodes", CA_H5_VECTOR(model->labels.count), model->label_nodes));
    for (int64_t node = 0; node < nodes; node++)
        CHECK(file, taxonomy->parent[CA_ROOT] == -1 && reaches_root(taxonomy, node),
              "its nodes are not a tree");
    for (int64_t type = 0; type < model->labels.count; type++)
        CHECK(file, model->label_nodes[type] > CA_ROOT && model->label_nodes[type] < nodes,
              "a label's node is out of range");
    return read_lineages(arena, file, taxonomy);
}

static ca_status read_screened(ca_arena *arena, ca_h5 file, ca_model *model) {
    CA_ARENA(scratch, file.error);
    ca_h5_shape screened, own;
    CA_TRY(shape_of(&scratch, file, "screened", &screened));
    CA_TRY(shape_of(&scratch, file, "discriminant/genes", &own));
    ca_swarm *swarm = &model->swarm;
    *swarm = (ca_swarm){.types = model->labels.count, .genes = screened.rows};
    model->discriminant = (ca_discriminant){.types = swarm->types, .genes = own.rows};
    CHECK(file,
          swarm->genes <= model->genes.count &&
              own.rows <= ca_min(swarm->genes, CA_MOST_DISCRIMINANT_GENES),
          "its sizes disagree");
    CA_NEW_UNSET(arena, swarm->columns, swarm->genes);
    CA_TRY(ca_h5_read(file, "screened", CA_H5_VECTOR(swarm->genes), swarm->columns));
    CA_TRY(ca_discriminant_read(arena, file, &model->discriminant));
    CHECK(file,
          rise_below(swarm->columns, swarm->genes, model->genes.count) &&
              rise_below(model->discriminant.columns, own.rows, swarm->genes),
          "a screened gene is out of range or order");
    return CA_OK;
}

/* Also finds the swarm's sizes. */
static ca_status read_genes(ca_arena *arena, ca_h5 file, ca_swarm *swarm) {
    CA_ARENA(scratch, file.error);
    ca_h5_shape genes, heads;
    CA_TRY(shape_of(&scratch, file, "members/genes", &genes));
    CA_TRY(shape_of(&scratch, file, "members/heads", &heads));
    swarm->members = genes.rows;
    swarm->width = genes.cols;
    swarm->inputs = heads.cols / swarm->types - CA_HEAD_WEIGHTS;
    CHECK(file,
          swarm->width <= swarm->genes && heads.rows == swarm->members &&
              (swarm->inputs == 0 || swarm->inputs == 1 || swarm->inputs == swarm->types),
          "its sizes disagree");
    CA_NEW_UNSET(arena, swarm->member_genes, swarm->members * swarm->width);
    CA_TRY(ca_h5_read(file, "members/genes", genes, swarm->member_genes));
    for (int64_t member = 0; member < swarm->members; member++)
        CHECK(file,
              rise_below(swarm->member_genes + member * swarm->width, swarm->width, swarm->genes),
              "a member's gene is out of range or order");
    return CA_OK;
}

static ca_status read_numbers(ca_arena *arena, ca_h5 file, ca_swarm *swarm) {
    CA_ARENA(scratch, file.error);
    const ca_share all = ca_share_of(swarm->members, 1, 0, 1), held = swarm->held;
    const int64_t types = swarm->types, width = swarm->width;
    ca_h5 group;
    CA_TRY(ca_h5_child(&scratch, file, "members", &group));
    CA_TRY(ca_h5_get(group, "shrinkage", 1, &swarm->shrinkage));
    CHECK(file, swarm->shrinkage > 0 && swarm->shrinkage <= 1, "its shrinkage is out of range");
    CA_TRY(ca_variant_read(arena, group, swarm));
    CA_TRY(read_members(arena, group, "counts", all, types, &swarm->counts));
    CA_TRY(read_members(arena, group, "means", held, types * width, &swarm->means));
    CA_TRY(read_members(arena, group, "covariances", held, ca_swarm_covariance_size(swarm),
                        &swarm->covariances));
    CA_TRY(read_members(arena, group, "spreads", all, types, &swarm->spreads));
    CA_TRY(read_members(arena, group, "heads", all, ca_swarm_head_size(swarm), &swarm->heads));
    for (int64_t at = 0; at < swarm->members * types; at++)
        CHECK(file, swarm->counts[at] >= 0 && swarm->spreads[at] > 0,
              "a member's count or spread is out of range");
    return CA_OK;
}

/* Damaged bytes can crash HDF5. It sees a file without its checksum only to tell what that is. */
static ca_status check_whole(const char *path, ca_error *error) {
    CA_ARENA(scratch, error);
    const ca_integrity integrity = ca_checksum_verify(path);
    if (integrity == CA_CHECKSUM_WRONG)
        return ca_fail(error, "%s: the model is damaged: its checksum is wrong", path);
    ca_h5 file;
    CA_TRY(ca_h5_open(&scratch, NULL, path, &file));
    CA_TRY(check_format(&scratch, file));
    CHECK(file, integrity == CA_CHECKSUM_RIGHT,
          "it lacks its checksum; it was cut short or rewritten");
    return CA_OK;
}

ca_status ca_model_read(ca_arena *arena, ca_comm *comm, const char *path, ca_model *model) {
    CA_ARENA(scratch, comm->error);
    ca_h5 file;
    if (comm->rank == 0)
        CA_TRY(check_whole(path, comm->error));
    CA_TRY(ca_comm_barrier(comm));
    CA_TRY(ca_h5_open(&scratch, comm, path, &file));
    CA_TRY(read_reference(arena, file, model));
    CA_TRY(read_tree(arena, file, model));
    CA_TRY(read_terms(arena, file, &model->taxonomy));
    CA_TRY(read_screened(arena, file, model));
    CA_TRY(ca_profiles_read(arena, file, model));
    if (!ca_h5_has(file, "members"))
        return CA_OK;
    CA_TRY(read_genes(arena, file, &model->swarm));
    model->swarm.held = ca_share_of(model->swarm.members, 1, comm->rank, comm->ranks);
    return read_numbers(arena, file, &model->swarm);
}
