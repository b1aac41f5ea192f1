#include "base/files.h"
#include "io/h5.h"

#include <errno.h>

/*
 * The disk's failure comes first, as it may be what made HDF5 fail. MPI-IO calls every failure an
 * "input/output error", and leaves the cause in errno, which the caller clears beforehand.
 */
static ca_status check_written(ca_h5 object, int64_t result) {
    if (result < 0 && !object.disk->failure &&
        (errno == ENOSPC || errno == EDQUOT || errno == EFBIG))
        object.disk->failure = errno;
    if (object.disk->failure)
        return ca_fail_to_write(object.error, object.file, object.disk->failure);
    return ca_h5_check(object, result, "write it");
}

ca_status ca_h5_create(ca_arena *arena, const char *path, ca_h5 *file) {
    CA_TRY(ca_h5_start(arena, path, file));
    hid_t driver;
    CA_TRY(ca_h5_keep(arena, *file, ca_h5_register_driver(), "create it", &driver));
    CA_H5_LOCAL(creation, *file, H5Pcreate(H5P_FILE_CREATE), "create it");
    CA_H5_LOCAL(access, *file, H5Pcreate(H5P_FILE_ACCESS), "create it");
    H5Pset_obj_track_times(creation, false);
    /* Rows are written once and in order, so a cache of chunks would only copy them. */
    H5Pset_cache(access, 0, 0, 0, 1);
    CA_TRY(ca_h5_check(*file, H5Pset_driver(access, driver, NULL), "create it"));
    CA_TRY(ca_h5_keep(arena, *file, H5Fcreate(path, H5F_ACC_TRUNC, creation, access), "create it",
                      &file->id));
    void *disk;
    CA_TRY(ca_h5_check(*file, H5Fget_vfd_handle(file->id, access, &disk), "create it"));
    file->disk = disk;
    return check_written(*file, 0);
}

ca_status ca_h5_finish(ca_h5 file) {
    errno = 0;
    return check_written(file, H5Fflush(file.id, H5F_SCOPE_LOCAL));
}

ca_status ca_h5_new_group(ca_arena *arena, ca_h5 parent, const char *name, ca_h5 *group) {
    CA_TRY(ca_h5_name_child(arena, parent, name, group));
    CA_H5_LOCAL(creation, *group, H5Pcreate(H5P_GROUP_CREATE), "create it");
    H5Pset_obj_track_times(creation, false);
    return ca_h5_keep(arena, *group,
                      H5Gcreate2(parent.id, name, H5P_DEFAULT, creation, H5P_DEFAULT), "create it",
                      &group->id);
}

ca_status ca_h5_new_dataset(ca_arena *arena, ca_h5 parent, const char *name, hid_t type,
                            ca_h5_shape shape, int64_t chunk_rows, ca_h5 *dataset) {
    const hsize_t extents[] = {shape.rows, shape.cols}, most[] = {H5S_UNLIMITED, shape.cols};
    const hsize_t chunk[] = {chunk_rows, shape.cols};
    CA_TRY(ca_h5_name_child(arena, parent, name, dataset));
    CA_H5_LOCAL(creation, *dataset, H5Pcreate(H5P_DATASET_CREATE), "create it");
    H5Pset_obj_track_times(creation, false);
    CA_TRY(ca_h5_check(*dataset,
                       chunk_rows ? H5Pset_chunk(creation, shape.dimensions, chunk)
                                  : H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY),
                       "create it"));
    CA_H5_LOCAL(space, *dataset,
                H5Screate_simple(shape.dimensions, extents, chunk_rows ? most : NULL), "create it");
    return ca_h5_keep(arena, *dataset,
                      H5Dcreate2(parent.id, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT),
                      "create it", &dataset->id);
}

ca_status ca_h5_write_rows(ca_h5 dataset, hid_t type, int64_t first, int64_t count,
                           const void *values) {
    CA_ARENA(scratch, dataset.error);
    ca_h5_shape shape;
    CA_TRY(ca_h5_shape_of(dataset, &shape));
    if (count == 0 || shape.cols == 0)
        return CA_OK;
    const hsize_t extents[] = {first + count, shape.cols};
    if (first + count > shape.rows)
        CA_TRY(ca_h5_check(dataset, H5Dset_extent(dataset.id, extents), "extend it"));
    hid_t in_memory, in_file;
    CA_TRY(
        ca_h5_select(&scratch, dataset, (ca_picked){first, .count = count}, &in_memory, &in_file));
    errno = 0;
    return check_written(dataset,
                         H5Dwrite(dataset.id, type, in_memory, in_file, H5P_DEFAULT, values));
}

ca_status ca_h5_write_as(ca_h5 parent, const char *name, hid_t type, ca_h5_shape shape,
                         const void *values) {
    CA_ARENA(scratch, parent.error);
    ca_h5 dataset;
    /* h5repack cannot compress a file that has an empty vector of strings without chunks. */
    const int64_t chunk_rows = shape.dimensions == 1 && !shape.rows;
    CA_TRY(ca_h5_new_dataset(&scratch, parent, name, type, shape, chunk_rows, &dataset));
    return ca_h5_write_rows(dataset, type, 0, shape.rows, values);
}

hid_t ca_h5_string_type(void) {
    const hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

ca_status ca_h5_write_names(ca_h5 parent, const char *name, ca_names names) {
    CA_H5_LOCAL(type, parent, ca_h5_string_type(), "write text");
    return ca_h5_write_as(parent, name, type, CA_H5_VECTOR(names.count), (const void *)names.items);
}

static ca_status set_attribute(ca_h5 object, const char *name, hid_t type, int dimensions,
                               hsize_t count, const void *values) {
    const char *action = "write an attribute";
    CA_H5_LOCAL(space, object, H5Screate_simple(dimensions, &count, NULL), action);
    CA_H5_LOCAL(attribute, object,
                H5Acreate2(object.id, name, type, space, H5P_DEFAULT, H5P_DEFAULT), action);
    return count ? ca_h5_check(object, H5Awrite(attribute, type, values), action) : CA_OK;
}

ca_status ca_h5_set_as(ca_h5 object, const char *name, hid_t type, int64_t count,
                       const void *values) {
    return set_attribute(object, name, type, count != 1, count, values);
}

ca_status ca_h5_set_text(ca_h5 object, const char *name, const char *text) {
    CA_H5_LOCAL(type, object, ca_h5_string_type(), "write text");
    return set_attribute(object, name, type, 0, 1, (const void *)&text);
}

ca_status ca_h5_set_names(ca_h5 object, const char *name, ca_names names) {
    CA_H5_LOCAL(type, object, ca_h5_string_type(), "write text");
    return set_attribute(object, name, type, 1, names.count, (const void *)names.items);
}

/* h5py takes this enumeration for NumPy's bool. */
static hid_t flag_type(void) {
    const hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
    if (H5Tenum_insert(type, "FALSE", &(int8_t){0}) >= 0 &&
        H5Tenum_insert(type, "TRUE", &(int8_t){1}) >= 0)
        return type;
    H5Idec_ref(type);
    return H5I_INVALID_HID;
}

ca_status ca_h5_set_flag(ca_h5 object, const char *name, bool flag) {
    CA_H5_LOCAL(type, object, flag_type(), "write a flag");
    return set_attribute(object, name, type, 0, 1, &flag);
}

ca_status ca_h5_write_flags(ca_h5 parent, const char *name, int64_t count, const bool *flags) {
    CA_H5_LOCAL(type, parent, flag_type(), "write a flag");
    return ca_h5_write_as(parent, name, type, CA_H5_VECTOR(count), flags);
}
