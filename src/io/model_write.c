#include "base/checksum.h"
#include "io/h5.h"
#include "io/model_file.h"
#include "methods/scsorterdl/voter.h"

static ca_status write_kernel(ca_h5 group, const ca_discriminant *fitted) {
    const ca_kernel *kernel = &fitted->kernel;
    CA_TRY(ca_h5_write(group, "axes", CA_H5_MATRIX(CA_KERNEL_AXES, fitted->genes), kernel->axes));
    CA_TRY(ca_h5_write(group, "landmarks", CA_H5_MATRIX(kernel->landmarks, CA_KERNEL_AXES),
                       kernel->coordinates));
    return ca_h5_write(group, "votes", CA_H5_MATRIX(fitted->types, kernel->landmarks),
                       kernel->weights);
}

static ca_status write_discriminant(ca_h5 group, const ca_discriminant *fitted) {
    const int64_t types = fitted->types, genes = fitted->genes;
    CA_TRY(ca_h5_write(group, "genes", CA_H5_VECTOR(genes), fitted->columns));
    CA_TRY(ca_h5_write(group, "counts", CA_H5_VECTOR(types), fitted->counts));
    CA_TRY(ca_h5_write(group, "means", CA_H5_MATRIX(types, genes), fitted->means));
    CA_TRY(ca_h5_write(group, "variances", CA_H5_VECTOR(genes), fitted->variances));
    CA_TRY(ca_h5_write(group, "factors", CA_H5_MATRIX(CA_FACTORS, genes), fitted->factors));
    if (fitted->kernel.axes)
        CA_TRY(write_kernel(group, fitted));
    return ca_h5_write(group, "heads", CA_H5_MATRIX(CA_HEADS, ca_calibration_size(types)),
                       fitted->heads);
}

static ca_status write_families(ca_arena *arena, ca_h5 file, const ca_model *model) {
    const ca_families *families = &model->families;
    ca_h5 all;
    CA_TRY(ca_h5_new_group(arena, file, "families", &all));
    CA_TRY(ca_h5_write(all, "family_of", CA_H5_VECTOR(model->labels.count), families->family_of));
    for (int at = 0; at < families->count; at++) {
        CA_ARENA(scratch, arena->error);
        const ca_family *family = &families->items[at];
        const char *name;
        ca_h5 group;
        CA_FORMAT(&scratch, name, "%d", at);
        CA_TRY(ca_h5_new_group(&scratch, all, name, &group));
        CA_TRY(
            ca_h5_write(group, "types", CA_H5_VECTOR(family->discriminant.types), family->types));
        if (family->discriminant.genes)
            CA_TRY(write_discriminant(group, &family->discriminant));
    }
    return CA_OK;
}

static ca_status write_profiles(ca_arena *arena, ca_h5 file, const ca_model *model) {
    const ca_h5_shape shape = CA_H5_MATRIX(model->profiles.rows, model->profiles.genes);
    ca_h5 group;
    CA_TRY(ca_h5_new_group(arena, file, "profiles", &group));
    CA_TRY(ca_h5_set(group, "depth", 1, &model->depth));
    CA_TRY(ca_h5_write(group, "means", shape, model->profiles.means));
    return ca_h5_write(group, "errors", shape, model->profiles.errors);
}

static ca_status write_choice(ca_h5 group, const char *name, const char *choices, unsigned value) {
    g_auto(GStrv) words = g_strsplit(choices, "|", 0);
    return ca_h5_set_text(group, name, words[value]);
}

static ca_status write_variant(ca_h5 group, const ca_swarm *swarm) {
    const ca_variant *variant = &swarm->variant;
    CA_TRY(write_choice(group, "penalty", CA_PENALTIES, variant->penalty));
    CA_TRY(write_choice(group, "discriminant", CA_DISCRIMINANTS, variant->discriminant));
    CA_TRY(write_choice(group, "voter", CA_VOTERS, variant->voter));
    CA_TRY(ca_h5_set(group, "hidden_layers", 1, &variant->hidden_layers));
    CA_TRY(ca_h5_set(group, "hidden_units", 1, &variant->hidden_units));
    const int64_t size = ca_networks_size(*variant, swarm->members, swarm->types);
    return size ? ca_h5_write(group, "networks", CA_H5_VECTOR(size), swarm->networks) : CA_OK;
}

static ca_status write_members(ca_arena *arena, ca_h5 file, const ca_swarm *swarm) {
    const int64_t members = swarm->members, types = swarm->types, width = swarm->width;
    ca_h5 group;
    CA_TRY(ca_h5_new_group(arena, file, "members", &group));
    CA_TRY(ca_h5_set(group, "shrinkage", 1, &swarm->shrinkage));
    CA_TRY(write_variant(group, swarm));
    CA_TRY(ca_h5_write(group, "genes", CA_H5_MATRIX(members, width), swarm->member_genes));
    CA_TRY(ca_h5_write(group, "counts", CA_H5_MATRIX(members, types), swarm->counts));
    CA_TRY(ca_h5_write(group, "means", CA_H5_MATRIX(members, types * width), swarm->means));
    CA_TRY(ca_h5_write(group, "covariances", CA_H5_MATRIX(members, ca_swarm_covariance_size(swarm)),
                       swarm->covariances));
    CA_TRY(ca_h5_write(group, "spreads", CA_H5_MATRIX(members, types), swarm->spreads));
    return ca_h5_write(group, "heads", CA_H5_MATRIX(members, ca_swarm_head_size(swarm)),
                       swarm->heads);
}

static ca_status write_tree(ca_arena *arena, ca_h5 file, const ca_model *model) {
    const ca_taxonomy *taxonomy = &model->taxonomy;
    ca_h5 group;
    CA_TRY(ca_h5_new_group(arena, file, "tree", &group));
    CA_TRY(ca_h5_write_names(group, "ids", taxonomy->ids));
    CA_TRY(ca_h5_write_names(group, "names", taxonomy->names));
    if (taxonomy->terms.count) {
        CA_TRY(ca_h5_write_names(group, "terms", taxonomy->terms));
        CA_TRY(ca_h5_write_names(group, "term_names", taxonomy->term_names));
    }
    int32_t *flags;
    CA_NEW(arena, flags, taxonomy->ids.count);
    for (int64_t node = 0; taxonomy->is_lineage && node < taxonomy->ids.count; node++)
        flags[node] = taxonomy->is_lineage[node];
    CA_TRY(ca_h5_write(group, "is_lineage", CA_H5_VECTOR(taxonomy->ids.count), flags));
    CA_TRY(ca_h5_write(group, "parents", CA_H5_VECTOR(taxonomy->ids.count), taxonomy->parent));
    return ca_h5_write(file, "label_nodes", CA_H5_VECTOR(model->labels.count), model->label_nodes);
}

static ca_status write_file(ca_arena *arena, const char *path, const ca_model *model,
                            const char *record) {
    const int64_t version = CA_MODEL_VERSION, adapts = model->adapts;
    ca_h5 file, group;
    CA_TRY(ca_h5_create(arena, path, &file));
    CA_TRY(ca_h5_set_text(file, "format", CA_MODEL_FORMAT));
    CA_TRY(ca_h5_set(file, "format_version", 1, &version));
    CA_TRY(ca_h5_set_text(file, "total_genes", model->totals_all_genes ? "all" : "shared"));
    CA_TRY(ca_h5_write_names(file, "record", (ca_names){&record, 1}));
    CA_TRY(ca_h5_write_names(file, "labels", model->labels));
    CA_TRY(ca_h5_write(file, "label_cells", CA_H5_VECTOR(model->labels.count), model->label_cells));
    CA_TRY(ca_h5_write_names(file, "genes", model->genes));
    CA_TRY(ca_h5_write_names(file, "gene_aliases", model->aliases));
    CA_TRY(ca_h5_write(file, "gene_shares", CA_H5_VECTOR(model->genes.count), model->shares));
    CA_TRY(ca_h5_write(file, "screened", CA_H5_VECTOR(model->screened_count), model->screened));
    CA_TRY(ca_h5_set(file, "adapts", 1, &adapts));
    CA_TRY(write_tree(arena, file, model));
    CA_TRY(ca_h5_new_group(arena, file, "discriminant", &group));
    CA_TRY(write_discriminant(group, &model->discriminant));
    if (model->families.count)
        CA_TRY(write_families(arena, file, model));
    CA_TRY(write_profiles(arena, file, model));
    if (model->swarm)
        CA_TRY(write_members(arena, file, model->swarm));
    return ca_h5_finish(file);
}

static ca_status gather_floats(ca_comm *comm, ca_arena *arena, int64_t count, float **values) {
    ca_received all;
    CA_TRY(ca_comm_gather(comm, arena, *values, count * (int64_t)sizeof **values, 0, &all));
    *values = all.data;
    return CA_OK;
}

ca_status ca_model_write(ca_comm *comm, const char *path, const ca_model *model,
                         const char *record) {
    CA_ARENA(scratch, comm->error);
    ca_model whole = *model;
    ca_swarm swarm;
    if (comm->ranks > 1 && model->swarm) {
        swarm = *model->swarm;
        whole.swarm = &swarm;
        const int64_t held = swarm.held.count;
        CA_TRY(gather_floats(comm, &scratch, held * swarm.types * swarm.width, &swarm.means));
        CA_TRY(gather_floats(comm, &scratch, held * ca_swarm_covariance_size(&swarm),
                             &swarm.covariances));
    }
    if (comm->rank != 0)
        return CA_OK;
    CA_TRY(write_file(&scratch, path, &whole, record));
    ca_arena_clear(&scratch);
    return ca_checksum_append(path, comm->error);
}
