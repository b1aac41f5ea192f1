/*
 * The HDF5 file driver that we write through. After a failed write, HDF5 1.10 cannot close the
 * file, and crashes when the program ends. So this driver keeps the failure to itself, for us to
 * look at, and HDF5 never hears of it.
 */
#include "base/files.h"
#include "io/h5.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#if H5_VERSION_GE(1, 13, 2)
#include <H5FDdevelop.h>
#endif

typedef struct {
    H5FD_t base;
    int descriptor;
    ca_h5_disk disk;
    haddr_t allocated; /* its length */
    haddr_t written;   /* the end of the last byte that was */
} written_file;

static herr_t remember(written_file *file, bool failed) {
    if (failed && !file->disk.failure)
        file->disk.failure = errno ? errno : EIO;
    return 0;
}

static H5FD_t *open_file(const char *path, unsigned flags, hid_t access, haddr_t most) {
    (void)flags, (void)access, (void)most;
    written_file *file = calloc(1, sizeof *file);
    if (!file) {
        ca_error unheard; /* HDF5 would only say that it cannot open the file */
        ca_out_of_memory(&unheard);
        return NULL;
    }
    file->descriptor = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    remember(file, file->descriptor < 0);
    return &file->base;
}

static herr_t close_file(H5FD_t *base) {
    written_file *file = (written_file *)base;
    if (file->descriptor >= 0)
        close(file->descriptor);
    free(file);
    return 0;
}

static herr_t list_features(const H5FD_t *base, unsigned long *features) {
    (void)base;
    *features = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_ACCUMULATE_METADATA |
                H5FD_FEAT_AGGREGATE_SMALLDATA;
    return 0;
}

static haddr_t get_end(const H5FD_t *base, H5FD_mem_t use) {
    (void)use;
    return ((const written_file *)base)->allocated;
}

static herr_t set_end(H5FD_t *base, H5FD_mem_t use, haddr_t end) {
    (void)use;
    ((written_file *)base)->allocated = end;
    return 0;
}

static herr_t get_disk(H5FD_t *base, hid_t access, void **handle) {
    (void)access;
    *handle = &((written_file *)base)->disk;
    return 0;
}

/* What was never written reads as zeros. */
static herr_t read_file(H5FD_t *base, H5FD_mem_t use, hid_t transfer, haddr_t at, size_t bytes,
                        void *to) {
    (void)use, (void)transfer;
    written_file *file = (written_file *)base;
    size_t done = 0;
    ssize_t got = 0;
    while (done < bytes &&
           (got = pread(file->descriptor, (char *)to + done, bytes - done, (off_t)(at + done))) > 0)
        done += got;
    memset((char *)to + done, 0, bytes - done);
    return remember(file, got < 0);
}

static bool is_zero(const char *bytes, size_t count) {
    return !count || (!*bytes && memcmp(bytes, bytes + 1, count - 1) == 0);
}

/* HDF5 fills a new vector of strings with zeros, which a hole in the file has already. */
static herr_t write_file(H5FD_t *base, H5FD_mem_t use, hid_t transfer, haddr_t at, size_t bytes,
                         const void *from) {
    (void)use, (void)transfer;
    written_file *file = (written_file *)base;
    if (file->disk.failure || (at >= file->written && is_zero(from, bytes)))
        return 0;
    file->written = MAX(file->written, at + bytes);
    return remember(file, !ca_write_at(file->descriptor, (int64_t)at, from, (int64_t)bytes));
}

static herr_t set_length(H5FD_t *base, hid_t transfer, hbool_t closing) {
    (void)transfer, (void)closing;
    written_file *file = (written_file *)base;
    return remember(file, ftruncate(file->descriptor, (off_t)file->allocated) != 0);
}

/* A network file system reports a full disk only when a descriptor is closed. */
static herr_t flush_file(H5FD_t *base, hid_t transfer, hbool_t closing) {
    (void)transfer, (void)closing;
    written_file *file = (written_file *)base;
    const int copy = fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0);
    return remember(file, copy < 0 || close(copy) != 0);
}

hid_t ca_h5_register_driver(void) {
    static const H5FD_class_t driver = {
#if H5_VERSION_GE(1, 13, 2)
        .version = H5FD_CLASS_VERSION,
        .value = H5_VFD_RESERVED, /* the first that is free for private use */
#endif
        .name = "cellarbor",
        .maxaddr = INT64_MAX,
        .fc_degree = H5F_CLOSE_WEAK,
        .open = open_file,
        .close = close_file,
        .query = list_features,
        .get_eoa = get_end,
        .set_eoa = set_end,
        .get_eof = get_end,
        .get_handle = get_disk,
        .read = read_file,
        .write = write_file,
        .flush = flush_file,
        .truncate = set_length,
        .fl_map = H5FD_FLMAP_DICHOTOMY
    };
    return H5FDregister(&driver);
}
