/*
 * A model whose checksum is right, but whose contents are not, is inspected or labels cells. The
 * first byte chooses a dataset and, by its top bit, a model without a swarm. The others replace the
 * dataset's first values: as they are, or as lines of text.
 */
#include "base/checksum.h"
#include "cellarbor.h"
#include "io/h5.h"
#include "support.h"

#include <string.h>

static void run(const char *command, const char *input, const char *const *options) {
    cellarbor_job *job = cellarbor_job_new(command);
    cellarbor_job_add_input(job, input);
    cellarbor_job_set(job, "quiet", "true");
    for (; *options; options += 2)
        cellarbor_job_set(job, options[0], options[1]);
    ca_error error;
    const ca_status status = (ca_status)cellarbor_job_run(job);
    g_strlcpy(error.message, cellarbor_job_message(job), sizeof error.message);
    fuzz_check(status, &error);
    cellarbor_job_free(job);
}

static herr_t list_dataset(hid_t file, const char *name, const H5L_info_t *link, void *names) {
    (void)link;
    const hid_t object = H5Oopen(file, name, H5P_DEFAULT);
    if (H5Iget_type(object) == H5I_DATASET)
        g_ptr_array_add(names, g_strdup(name));
    return H5Oclose(object);
}

static void replace_values(hid_t dataset, const uint8_t *data, size_t size) {
    const hid_t type = H5Dget_type(dataset), space = H5Dget_space(dataset);
    const size_t count = (size_t)H5Sget_simple_extent_npoints(space);
    g_autofree void *values = g_malloc0_n(count + 1, H5Tget_size(type));
    g_autofree char *text = g_strndup((const char *)data, size);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    if (H5Tis_variable_str(type) > 0) {
        for (size_t at = 0, given = g_strv_length(lines); at < count; at++)
            ((const char **)values)[at] = given ? lines[at % given] : "";
    } else {
        g_assert(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
        memcpy(values, data, MIN(size, count * H5Tget_size(type)));
    }
    g_assert(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
    H5Sclose(space);
    H5Tclose(type);
}

static void write_sound_models(void) {
    run("simulate", "mixed",
        (const char *[]){"cells", "60", "genes", "50", "output", "cells", "force", "true", NULL});
    run("train", "cells/cells.h5ad",
        (const char *[]){"label-key", "label", "members", "2", "member-genes", "4", "epochs", "1",
                         "discriminant-genes", "8", "output", "swarm.h5", "force", "true", NULL});
    run("train", "cells/cells.h5ad",
        (const char *[]){"label-key", "label", "tree", "cells/truth.tsv", "batch-key", "batch",
                         "discriminant-genes", "8", "output", "plain.h5", "force", "true", NULL});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static char *sound[2];
    static gsize sound_size[2];
    if (!sound[0]) {
        write_sound_models();
        g_assert(g_file_get_contents("swarm.h5", &sound[0], &sound_size[0], NULL));
        g_assert(g_file_get_contents("plain.h5", &sound[1], &sound_size[1], NULL));
    }
    if (!size)
        return 0;
    fuzz_write("model.h5", sound[data[0] >> 7], sound_size[data[0] >> 7]);
    const hid_t file = H5Fopen("model.h5", H5F_ACC_RDWR, H5P_DEFAULT);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_assert(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, list_dataset, names) >= 0);
    const hid_t dataset = H5Dopen2(file, names->pdata[data[0] % names->len], H5P_DEFAULT);
    replace_values(dataset, data + 1, size - 1);
    H5Dclose(dataset);
    H5Fclose(file);
    ca_error error;
    g_assert(ca_checksum_append("model.h5", &error) == CA_OK);
    if (size % 3 == 2)
        run("annotate", "cells/cells.h5ad",
            (const char *[]){"model", "model.h5", "output", "labels", "force", "true", NULL});
    else
        run("inspect", "model.h5", (const char *[]){"json", size % 3 ? "true" : "false", NULL});
    return 0;
}
