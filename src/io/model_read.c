#include "base/checksum.h"
#include "base/sizes.h"
#include "io/h5.h"
#include "io/model_file.h"
#include "methods/scsorterdl/voter.h"

#include <float.h>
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

static bool are_within(const float *values, int64_t count, float least, float most) {
    int usable = 1;
    for (int64_t at = 0; at < count; at++)
        usable &= (values[at] >= least) & (values[at] <= most);
    return usable;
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
    CHECK(dataset, are_within(*values, members.count * cols, -1e18F, 1e18F),
          "a value is out of range");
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
    CHECK(file, are_within(model->shares, model->genes.count, 0, FLT_MAX),
          "a gene's share is out of range");
    return CA_OK;
}

static bool reaches_root(const ca_taxonomy *taxonomy, int64_t node) {
    for (int64_t steps = taxonomy->ids.count; steps > 0 && node > CA_ROOT; steps--)
        node = node < taxonomy->ids.count ? taxonomy->parent[node] : -1;
    return node == CA_ROOT;
}

static ca_status read_terms(ca_arena *arena, ca_h5 file, ca_taxonomy *taxonomy) {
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

static ca_status read_within(ca_arena *arena, ca_h5 group, const char *name, ca_h5_shape shape,
                             float least, float most, float **values) {
    CA_NEW_UNSET(arena, *values, shape.rows * shape.cols);
    CA_TRY(ca_h5_read(group, name, shape, *values));
    return are_within(*values, shape.rows * shape.cols, least, most)
               ? CA_OK
               : ca_h5_fail(group, "the model is damaged: '%s' is out of range", name);
}

static ca_status read_kernel(ca_arena *arena, ca_h5 group, ca_discriminant *fitted) {
    CA_ARENA(scratch, group.error);
    ca_kernel *kernel = &fitted->kernel;
    ca_h5 landmarks;
    ca_h5_shape shape;
    CA_TRY(ca_h5_child(&scratch, group, "landmarks", &landmarks));
    CA_TRY(ca_h5_shape_of(landmarks, &shape));
    if (shape.rows < 1 || shape.rows > CA_MOST_LANDMARKS)
        return ca_h5_fail(landmarks, "the model is damaged: it has the wrong shape");
    kernel->landmarks = shape.rows;
    CA_TRY(read_within(arena, group, "axes", CA_H5_MATRIX(CA_KERNEL_AXES, fitted->genes), -1e6F,
                       1e6F, &kernel->axes));
    CA_TRY(read_within(arena, group, "landmarks", CA_H5_MATRIX(shape.rows, CA_KERNEL_AXES), -1e6F,
                       1e6F, &kernel->coordinates));
    return read_within(arena, group, "votes", CA_H5_MATRIX(fitted->types, shape.rows), -1e6F, 1e6F,
                       &kernel->weights);
}

/* It comes with its number of types, and its columns number the model's screened genes. */
static ca_status read_discriminant(ca_arena *arena, ca_h5 group, int64_t screened,
                                   ca_discriminant *fitted) {
    CA_ARENA(scratch, group.error);
    ca_h5_shape shape;
    CA_TRY(shape_of(&scratch, group, "genes", &shape));
    const int64_t types = fitted->types, genes = fitted->genes = shape.rows;
    CHECK(group, genes <= ca_min(screened, CA_MOST_DISCRIMINANT_GENES), "its sizes disagree");
    CA_NEW_UNSET(arena, fitted->columns, genes);
    CA_TRY(ca_h5_read(group, "genes", CA_H5_VECTOR(genes), fitted->columns));
    CHECK(group, rise_below(fitted->columns, genes, screened),
          "a screened gene is out of range or order");
    CA_TRY(read_within(arena, group, "counts", CA_H5_VECTOR(types), 1, 1e18F, &fitted->counts));
    CA_TRY(read_within(arena, group, "means", CA_H5_MATRIX(types, genes), 0, 2, &fitted->means));
    CA_TRY(read_within(arena, group, "variances", CA_H5_VECTOR(genes), 0, 1, &fitted->variances));
    CA_TRY(read_within(arena, group, "factors", CA_H5_MATRIX(CA_FACTORS, genes), -2, 2,
                       &fitted->factors));
    return read_within(arena, group, "heads", CA_H5_MATRIX(CA_HEADS, ca_calibration_size(types)),
                       -1e6F, 1e6F, &fitted->heads);
}

static ca_status read_family(ca_arena *arena, ca_h5 all, int number, const ca_model *model) {
    CA_ARENA(scratch, all.error);
    ca_family *family = &model->families.items[number];
    const char *name;
    ca_h5 group;
    ca_h5_shape shape;
    bool has_own = false;
    CA_FORMAT(&scratch, name, "%d", number);
    CA_TRY(ca_h5_child(&scratch, all, name, &group));
    CA_TRY(shape_of(&scratch, group, "types", &shape));
    CHECK(group, shape.rows <= model->labels.count, "its sizes disagree");
    CA_NEW_UNSET(arena, family->types, family->discriminant.types = shape.rows);
    CA_TRY(ca_h5_read(group, "types", CA_H5_VECTOR(shape.rows), family->types));
    CHECK(group, rise_below(family->types, shape.rows, model->labels.count),
          "a family's type is out of range or order");
    for (int64_t row = 0; row < shape.rows; row++)
        has_own |= ca_type_of_part(model, number, row) >= 0;
    CHECK(group, has_own, "a family has no type of its own");
    if (!ca_h5_has(group, "genes"))
        return CA_OK;
    CHECK(group, shape.rows > 1, "its sizes disagree");
    return read_discriminant(arena, group, model->screened_count, &family->discriminant);
}

static ca_status read_families(ca_arena *arena, ca_h5 file, ca_model *model) {
    CA_ARENA(scratch, file.error);
    const int64_t types = model->labels.count;
    ca_families *families = &model->families;
    ca_h5 all;
    CA_TRY(ca_h5_child(&scratch, file, "families", &all));
    CA_NEW_UNSET(arena, families->family_of, types);
    CA_TRY(ca_h5_read(all, "family_of", CA_H5_VECTOR(types), families->family_of));
    for (const int32_t *own = families->family_of; own < families->family_of + types; own++) {
        CHECK(all, *own >= 0 && *own < types, "a type's family is out of range");
        families->count = ca_max(families->count, *own + 1);
    }
    CHECK(all, families->count > 1 && types >= CA_LIKELIEST && !ca_h5_has(file, "members"),
          "its sizes disagree");
    CA_NEW(arena, families->items, families->count);
    for (int number = 0; number < families->count; number++)
        CA_TRY(read_family(arena, all, number, model));
    return CA_OK;
}

static ca_status read_screened(ca_arena *arena, ca_h5 file, ca_model *model) {
    CA_ARENA(scratch, file.error);
    ca_discriminant *fitted = &model->discriminant;
    ca_h5_shape screened;
    ca_h5 group;
    CA_TRY(shape_of(&scratch, file, "screened", &screened));
    const int64_t count = model->screened_count = screened.rows;
    CHECK(file, count <= model->genes.count, "its sizes disagree");
    CA_NEW_UNSET(arena, model->screened, count);
    CA_TRY(ca_h5_read(file, "screened", CA_H5_VECTOR(count), model->screened));
    CHECK(file, rise_below(model->screened, count, model->genes.count),
          "a screened gene is out of range or order");
    if (ca_h5_has(file, "families"))
        CA_TRY(read_families(arena, file, model));
    fitted->types = model->families.count ? model->families.count : model->labels.count;
    CHECK(file, fitted->types <= CA_MOST_SWARM_TYPES, "it has more labels than the limit");
    CA_TRY(ca_h5_child(&scratch, file, "discriminant", &group));
    CA_TRY(read_discriminant(arena, group, count, fitted));
    return read_kernel(arena, group, fitted);
}

/* Whole transcriptomes and panels alike have about one count for every eight genes. */
static ca_status estimate_profiles(ca_arena *arena, ca_model *model) {
    CA_ARENA(scratch, arena->error);
    const ca_discriminant *fitted = &model->discriminant;
    int32_t *columns;
    CA_NEW_UNSET(&scratch, columns, fitted->genes);
    for (int64_t gene = 0; gene < fitted->genes; gene++)
        columns[gene] = model->screened[fitted->columns[gene]];
    model->depth = (double)model->genes.count / 8;
    return ca_profiles_estimate(arena, fitted, columns, model->label_cells, model->shares,
                                model->genes.count, &model->profiles);
}

static ca_status read_profiles(ca_arena *arena, ca_h5 file, ca_model *model) {
    CA_ARENA(scratch, file.error);
    const ca_h5_shape shape = CA_H5_MATRIX(model->discriminant.types, model->genes.count);
    int64_t version;
    ca_h5 group, means;
    CA_TRY(ca_h5_get(file, "format_version", 1, &version));
    model->estimates_profiles = version == 1;
    if (model->estimates_profiles)
        return estimate_profiles(arena, model);
    CA_TRY(ca_h5_child(&scratch, file, "profiles", &group));
    CA_TRY(ca_h5_get(group, "depth", 1, &model->depth));
    if (!(model->depth >= 1))
        return ca_h5_fail(group, "the model is damaged: its depth is out of range");
    CA_TRY(ca_h5_child(&scratch, group, "means", &means));
    CA_TRY(ca_h5_check_claim(means, shape.rows * shape.cols));
    model->profiles = (ca_mean_profiles){.rows = shape.rows, .genes = shape.cols};
    CA_TRY(read_within(arena, group, "means", shape, 0, 1e12F, &model->profiles.means));
    return read_within(arena, group, "errors", shape, -1, 1e12F, &model->profiles.errors);
}

static ca_status read_choice(ca_arena *arena, ca_h5 group, const char *name, const char *choices,
                             unsigned *value) {
    g_auto(GStrv) words = g_strsplit(choices, "|", 0);
    const char *text;
    CA_TRY(ca_h5_get_text(arena, group, name, &text));
    for (*value = 0; words[*value]; ++*value)
        if (g_str_equal(words[*value], text))
            return CA_OK;
    return ca_h5_fail(group, "the model is damaged: its %s is unknown", name);
}

static ca_status read_networks(ca_arena *arena, ca_h5 group, ca_swarm *swarm) {
    CA_ARENA(scratch, group.error);
    const int64_t size = ca_networks_size(swarm->variant, swarm->members, swarm->types);
    if (!size)
        return CA_OK;
    ca_h5 dataset;
    CA_TRY(ca_h5_child(&scratch, group, "networks", &dataset));
    CA_TRY(ca_h5_check_claim(dataset, size));
    CA_NEW_UNSET(arena, swarm->networks, size);
    CA_TRY(ca_h5_read(group, "networks", CA_H5_VECTOR(size), swarm->networks));
    CHECK(dataset, are_within(swarm->networks, size, -FLT_MAX, FLT_MAX), "a value is out of range");
    return CA_OK;
}

static ca_status read_variant(ca_arena *arena, ca_h5 group, ca_swarm *swarm) {
    ca_variant *variant = &swarm->variant;
    CA_TRY(read_choice(arena, group, "penalty", CA_PENALTIES, &variant->penalty));
    CA_TRY(read_choice(arena, group, "discriminant", CA_DISCRIMINANTS, &variant->discriminant));
    CA_TRY(read_choice(arena, group, "voter", CA_VOTERS, &variant->voter));
    CA_TRY(ca_h5_get(group, "hidden_layers", 1, &variant->hidden_layers));
    CA_TRY(ca_h5_get(group, "hidden_units", 1, &variant->hidden_units));
    if (variant->hidden_layers < 0 || variant->hidden_layers > CA_MOST_HIDDEN_LAYERS ||
        variant->hidden_units < 1 || variant->hidden_units > CA_MOST_HIDDEN_UNITS)
        return ca_h5_fail(group, "the model is damaged: its hidden layers are out of range");
    return read_networks(arena, group, swarm);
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
    CA_TRY(read_variant(arena, group, swarm));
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
    *model = (ca_model){0};
    if (comm->rank == 0)
        CA_TRY(check_whole(path, comm->error));
    CA_TRY(ca_comm_barrier(comm));
    CA_TRY(ca_h5_open(&scratch, comm, path, &file));
    CA_TRY(read_reference(arena, file, model));
    CA_TRY(read_tree(arena, file, model));
    CA_TRY(read_terms(arena, file, &model->taxonomy));
    CA_TRY(read_screened(arena, file, model));
    CA_TRY(read_profiles(arena, file, model));
    if (!ca_h5_has(file, "members"))
        return CA_OK;
    CA_NEW(arena, model->swarm, 1);
    *model->swarm =
        (ca_swarm){model->labels.count, model->screened_count, .columns = model->screened};
    CA_TRY(read_genes(arena, file, model->swarm));
    model->swarm->held = ca_share_of(model->swarm->members, 1, comm->rank, comm->ranks);
    return read_numbers(arena, file, model->swarm);
}

bool ca_is_model(const char *path) {
    ca_error ignored;
    CA_ARENA(scratch, &ignored);
    ca_h5 file;
    const char *format;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return false;
    /* HDF5 is kept from a damaged model. */
    return ca_checksum_verify(path) != CA_CHECKSUM_ABSENT ||
           (ca_h5_open(&scratch, NULL, path, &file) == CA_OK &&
            ca_h5_has_attribute(file, "format") &&
            ca_h5_get_text(&scratch, file, "format", &format) == CA_OK &&
            g_str_equal(format, CA_MODEL_FORMAT));
}

ca_status ca_model_read_record(ca_arena *arena, const char *path, const char **record) {
    CA_ARENA(scratch, arena->error);
    ca_h5 file;
    ca_names text;
    CA_TRY(ca_h5_open(&scratch, NULL, path, &file));
    CA_TRY(ca_h5_read_names(arena, file, "record", &text));
    CHECK(file, text.count == 1, "its record is not JSON");
    *record = text.items[0];
    return CA_OK;
}
