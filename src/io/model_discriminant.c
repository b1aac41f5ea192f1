#include "io/model_format.h"

static ca_status write_kernel(ca_h5 group, const ca_discriminant *fitted) {
    const ca_kernel *kernel = &fitted->kernel;
    CA_TRY(ca_h5_write(group, "axes", CA_H5_MATRIX(CA_KERNEL_AXES, fitted->genes), kernel->axes));
    CA_TRY(ca_h5_write(group, "landmarks", CA_H5_MATRIX(kernel->landmarks, CA_KERNEL_AXES),
                       kernel->coordinates));
    return ca_h5_write(group, "votes", CA_H5_MATRIX(fitted->types, kernel->landmarks),
                       kernel->weights);
}

ca_status ca_discriminant_write(ca_arena *arena, ca_h5 file, const ca_discriminant *fitted) {
    const int64_t types = fitted->types, genes = fitted->genes;
    ca_h5 group;
    CA_TRY(ca_h5_new_group(arena, file, "discriminant", &group));
    CA_TRY(ca_h5_write(group, "genes", CA_H5_VECTOR(genes), fitted->columns));
    CA_TRY(ca_h5_write(group, "counts", CA_H5_VECTOR(types), fitted->counts));
    CA_TRY(ca_h5_write(group, "means", CA_H5_MATRIX(types, genes), fitted->means));
    CA_TRY(ca_h5_write(group, "variances", CA_H5_VECTOR(genes), fitted->variances));
    CA_TRY(ca_h5_write(group, "factors", CA_H5_MATRIX(CA_FACTORS, genes), fitted->factors));
    CA_TRY(write_kernel(group, fitted));
    return ca_h5_write(group, "heads", CA_H5_MATRIX(CA_HEADS, ca_calibration_size(types)),
                       fitted->heads);
}

static ca_status read_within(ca_arena *arena, ca_h5 group, const char *name, ca_h5_shape shape,
                             float least, float most, float **values) {
    CA_NEW_UNSET(arena, *values, shape.rows * shape.cols);
    CA_TRY(ca_h5_read(group, name, shape, *values));
    int usable = 1;
    for (int64_t at = 0; at < shape.rows * shape.cols; at++)
        usable &= ((*values)[at] >= least) & ((*values)[at] <= most);
    return usable ? CA_OK : ca_h5_fail(group, "the model is damaged: '%s' is out of range", name);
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

ca_status ca_discriminant_read(ca_arena *arena, ca_h5 file, ca_discriminant *fitted) {
    CA_ARENA(scratch, file.error);
    const int64_t types = fitted->types, genes = fitted->genes;
    ca_h5 group;
    CA_TRY(ca_h5_child(&scratch, file, "discriminant", &group));
    CA_NEW_UNSET(arena, fitted->columns, genes);
    CA_TRY(ca_h5_read(group, "genes", CA_H5_VECTOR(genes), fitted->columns));
    CA_TRY(read_within(arena, group, "counts", CA_H5_VECTOR(types), 1, 1e18F, &fitted->counts));
    CA_TRY(read_within(arena, group, "means", CA_H5_MATRIX(types, genes), 0, 2, &fitted->means));
    CA_TRY(read_within(arena, group, "variances", CA_H5_VECTOR(genes), 0, 1, &fitted->variances));
    CA_TRY(read_within(arena, group, "factors", CA_H5_MATRIX(CA_FACTORS, genes), -2, 2,
                       &fitted->factors));
    CA_TRY(read_kernel(arena, group, fitted));
    return read_within(arena, group, "heads", CA_H5_MATRIX(CA_HEADS, ca_calibration_size(types)),
                       -1e6F, 1e6F, &fitted->heads);
}

ca_status ca_profiles_write(ca_arena *arena, ca_h5 file, const ca_model *model) {
    const ca_h5_shape shape = CA_H5_MATRIX(model->profiles.rows, model->profiles.genes);
    ca_h5 group;
    CA_TRY(ca_h5_new_group(arena, file, "profiles", &group));
    CA_TRY(ca_h5_set(group, "depth", 1, &model->depth));
    CA_TRY(ca_h5_write(group, "means", shape, model->profiles.means));
    return ca_h5_write(group, "errors", shape, model->profiles.errors);
}

/* Whole transcriptomes and panels alike have about one count for every eight genes. */
static ca_status estimate_profiles(ca_arena *arena, ca_model *model) {
    CA_ARENA(scratch, arena->error);
    const ca_discriminant *fitted = &model->discriminant;
    int32_t *columns;
    CA_NEW_UNSET(&scratch, columns, fitted->genes);
    for (int64_t gene = 0; gene < fitted->genes; gene++)
        columns[gene] = model->swarm.columns[fitted->columns[gene]];
    model->depth = (double)model->genes.count / 8;
    return ca_profiles_estimate(arena, fitted, columns, model->label_cells, model->shares,
                                model->genes.count, &model->profiles);
}

ca_status ca_profiles_read(ca_arena *arena, ca_h5 file, ca_model *model) {
    CA_ARENA(scratch, file.error);
    const ca_h5_shape shape = CA_H5_MATRIX(model->labels.count, model->genes.count);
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
