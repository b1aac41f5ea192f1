/*
 * The HDF5 file driver that a lone process reads through. It is HDF5's usual one, but it can note
 * where a read would be from and leave it undone, for any thread to do. HDF5's own call for the
 * address of a chunk walks through all chunks before it.
 */
#include "io/h5.h"

#if H5_VERSION_GE(1, 13, 2)
#include <H5FDdevelop.h>
#endif

static hid_t driver = H5I_INVALID_HID;
static __typeof__(((H5FD_class_t *)NULL)->read) read_as_usual;

/* The read that is to be left undone. */
static struct {
    const void *to;
    size_t bytes;
    int64_t address;
} wanted;

static herr_t read_or_locate(H5FD_t *file, H5FD_mem_t use, hid_t transfer, haddr_t at, size_t bytes,
                             void *to) {
    if (to != wanted.to || bytes != wanted.bytes || at >= INT64_MAX / 2)
        return read_as_usual(file, use, transfer, at, bytes, to);
    wanted.address = (int64_t)at;
    return 0;
}

/* Only an open file shows its driver's functions. */
static hid_t register_driver(const char *path, hid_t access) {
    H5FD_t *file = H5FDopen(path, H5F_ACC_RDONLY, access, HADDR_UNDEF);
    if (!file)
        return H5I_INVALID_HID;
    H5FD_class_t derived = *file->cls;
    H5FDclose(file);
    read_as_usual = derived.read;
    derived.read = read_or_locate;
    derived.name = "cellarbor_locator";
    derived.terminate = NULL;
#if H5_VERSION_GE(1, 13, 2)
    derived.value = H5_VFD_RESERVED + 1;
#endif
    return H5FDregister(&derived);
}

void ca_h5_use_locator(const char *path, hid_t access) {
    if (H5Pget_driver(access) != H5FD_SEC2)
        return;
    if (H5Iis_valid(driver) <= 0)
        driver = register_driver(path, access);
    if (driver >= 0)
        H5Pset_driver(access, driver, NULL);
}

ca_status ca_h5_descriptor(ca_h5 object, int *descriptor) {
    CA_H5_LOCAL(file, object, H5Iget_file_id(object.id), "open it");
    CA_H5_LOCAL(access, object, H5Fget_access_plist(file), "open it");
    void *handle = NULL;
    const bool has_one =
        H5Pget_driver(access) == driver && H5Fget_vfd_handle(file, access, &handle) >= 0;
    *descriptor = has_one ? *(int *)handle : -1;
    return CA_OK;
}

ca_status ca_h5_locate_chunk(ca_h5 dataset, const hsize_t *corner, char *to, ca_chunk *chunk,
                             int64_t *address) {
    wanted = (__typeof__(wanted)){to, (size_t)chunk->bytes, -1};
    const herr_t result = H5Dread_chunk(dataset.id, H5P_DEFAULT, corner, &chunk->skipped, to);
    *address = wanted.address;
    wanted.to = NULL;
    return ca_h5_check(dataset, result, "read it");
}
