/* Errors, handles, and reading numbers. */
#include "io/h5.h"
#include "base/files.h"

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_SHRINKING = 1032, /* of bytes, by deflate */
    MOST_NAMES_A_BYTE = 16,
    FREE_CHUNK_BYTES = 1 << 26,
    FILTER_HEADER_BYTES = 64
};

void ca_h5_error(ca_h5 object, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    ca_error_set(object.error, "%s: %s%s%s", object.file, object.name, *object.name ? ": " : "",
                 text);
}

static herr_t keep_innermost(unsigned depth, const H5E_error2_t *entry, void *reason) {
    if (depth == 0)
        *(char **)reason = g_strdup(entry->desc);
    return 0;
}

/* Of a failed system call, HDF5 reports the time, addresses and more around the system's words. */
static const char *plain_reason(char *reason) {
    static const char mark[] = "error message = '";
    char *words = strstr(reason, mark);
    if (!words)
        return reason;
    words += strlen(mark);
    *strchrnul(words, '\'') = '\0';
    return words;
}

ca_status ca_h5_check(ca_h5 object, int64_t result, const char *action) {
    if (result >= 0)
        return CA_OK;
    g_autofree char *reason = NULL;
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, (void *)&reason);
    if (reason && g_regex_match_simple("bad (version number for .* message|superblock version)",
                                       reason, G_REGEX_RAW, 0))
        return ca_h5_fail(object,
                          "it has a newer layout than HDF5 %d.%d reads, or is damaged (%s); save "
                          "it again without libver='latest', or build cellarbor on a newer HDF5",
                          H5_VERS_MAJOR, H5_VERS_MINOR, reason);
    if (g_strcmp0(reason, "filter returned failure during read") == 0)
        return ca_h5_fail(object, "its compressed values are damaged");
    return ca_h5_fail(object, "cannot %s (%s)", action,
                      reason ? plain_reason(reason) : "HDF5 gives no reason");
}

void ca_h5_release(void *handle) {
    if (*(hid_t *)handle >= 0)
        H5Idec_ref(*(hid_t *)handle);
}

ca_status ca_h5_keep(ca_arena *arena, ca_h5 object, hid_t handle, const char *action, hid_t *kept) {
    CA_TRY(ca_h5_check(object, handle, action));
    hid_t *slot = ca_arena_alloc(arena, 1, sizeof *slot, false);
    if (!slot) {
        H5Idec_ref(handle);
        return CA_FAILED;
    }
    *slot = *kept = handle;
    return ca_arena_own(arena, slot, ca_h5_release);
}

ca_status ca_h5_start(ca_arena *arena, const char *path, ca_h5 *file) {
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    *file = (ca_h5){H5I_INVALID_HID, arena->error, .name = ""};
    CA_FORMAT(arena, file->file, "%s", path);
    return CA_OK;
}

static ca_status open_file(ca_arena *arena, ca_comm *comm, const char *path, unsigned mode,
                           ca_h5 *file) {
    CA_TRY(ca_h5_start(arena, path, file));
    if (access(path, R_OK) != 0)
        return ca_h5_fail(*file, "%s", g_strerror(errno));
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return ca_h5_fail(*file, "it is not a regular file");
    CA_H5_LOCAL(properties, *file, H5Pcreate(H5P_FILE_ACCESS), "open it");
    ca_filters_register();
    /* Each dataset keeps its last chunk however large, so that reading on does not inflate it
     * again. */
    H5Pset_cache(properties, 0, 1, UINT32_MAX, 1);
    if (comm)
        CA_TRY(ca_comm_file_access(comm, properties));
    ca_h5_use_locator(path, properties);
    const bool uses_mpi = H5Pget_driver(properties) == H5FD_MPIO;
    const int refusal = uses_mpi || ca_file_try_lock(path) ? 0 : errno;
    /* HDF5 knows only one of the ways in which a file system says that it has no locks. */
    if (refusal && refusal != EWOULDBLOCK)
        H5Pset_file_locking(properties, false, true);
    /* ROMIO takes what stands before a colon for the name of a file system. */
    g_autofree char *name = g_strconcat(uses_mpi && strchr(path, ':') ? "ufs:" : "", path, NULL);
    return ca_h5_keep(arena, *file, H5Fopen(name, mode, properties),
                      refusal == EWOULDBLOCK
                          ? "open it: another program has it open for writing"
                          : "open it: it is truncated, damaged or not an HDF5 file",
                      &file->id);
}

ca_status ca_h5_open(ca_arena *arena, ca_comm *comm, const char *path, ca_h5 *file) {
    return open_file(arena, comm, path, H5F_ACC_RDONLY, file);
}

ca_status ca_h5_open_to_fill(ca_arena *arena, ca_comm *comm, const char *path, ca_h5 *file) {
    CA_REQUIRE(arena->error, comm->ranks > 1);
    CA_TRY(open_file(arena, comm, path, H5F_ACC_RDWR, file));
    CA_NEW(arena, file->disk, 1); /* MPI-IO reports its own failures */
    return CA_OK;
}

static herr_t refuse_link(const char *file, const char *group, const char *target_file,
                          const char *target, unsigned *flags, hid_t properties, void *tried) {
    (void)file, (void)group, (void)target_file, (void)target, (void)flags, (void)properties;
    *(bool *)tried = true;
    return -1;
}

/* Link access properties under which no path leads into another file. The caller closes them. */
static hid_t local_links(bool *tried_to_leave) {
    const hid_t properties = H5Pcreate(H5P_LINK_ACCESS);
    H5Pset_elink_cb(properties, refuse_link, tried_to_leave);
    return properties;
}

bool ca_h5_has(ca_h5 parent, const char *name) {
    bool external = false;
    const hid_t links = local_links(&external);
    const bool found = H5Lexists(parent.id, name, links) > 0;
    H5Pclose(links);
    return found || external;
}

bool ca_h5_is_group(ca_h5 object) {
    return H5Iget_type(object.id) == H5I_GROUP;
}

ca_status ca_h5_name_child(ca_arena *arena, ca_h5 parent, const char *name, ca_h5 *child) {
    *child = parent;
    CA_FORMAT(arena, child->name, "%s%s%s", parent.name, *parent.name ? "/" : "", name);
    return CA_OK;
}

int64_t ca_h5_file_bytes(ca_h5 object) {
    struct stat file;
    return stat(object.file, &file) == 0 ? file.st_size : INT64_MAX / 16;
}

/* HDF5 takes memory for a whole chunk, and for whatever its filters make of one. */
static ca_status check_chunks(ca_h5 dataset, hid_t creation, ca_chunk_size *size) {
    hsize_t extents[H5S_MAX_RANK];
    CA_H5_LOCAL(type, dataset, H5Dget_type(dataset.id), "open it");
    double bytes = (double)H5Tget_size(type);
    for (int at = H5Pget_chunk(creation, H5S_MAX_RANK, extents) - 1; at >= 0; at--)
        bytes *= (double)extents[at];
    if (bytes > FREE_CHUNK_BYTES && bytes / MOST_SHRINKING > (double)ca_h5_file_bytes(dataset))
        return ca_h5_fail(dataset, "it claims chunks of more than the file can hold");
    int packings = 0;
    /* A string of variable length takes twice as much in a chunk as its pointer does in memory. */
    *size = (ca_chunk_size){(size_t)bytes, 2 * (size_t)bytes + FILTER_HEADER_BYTES};
    for (int at = 0; at < H5Pget_nfilters(creation); at++) {
        const H5Z_filter_t filter = H5Pget_filter2(creation, at, NULL, NULL, NULL, 0, NULL, NULL);
        if (filter == H5Z_FILTER_SCALEOFFSET || filter == H5Z_FILTER_NBIT)
            size->least = 0;
        else
            packings += filter != H5Z_FILTER_SHUFFLE && filter != H5Z_FILTER_FLETCHER32;
    }
    return packings > 1 ? ca_h5_fail(dataset, "it is compressed more than once") : CA_OK;
}

ca_status ca_h5_adopt(ca_arena *arena, ca_h5 parent, const char *name, hid_t handle, ca_h5 *child) {
    hid_t kept;
    CA_TRY(ca_h5_keep(arena, parent, handle, "open one of its parts", &kept));
    CA_TRY(ca_h5_name_child(arena, parent, name, child));
    child->id = kept;
    if (H5Iget_type(kept) != H5I_DATASET)
        return CA_OK;
    CA_H5_LOCAL(creation, *child, H5Dget_create_plist(kept), "open it");
    if (H5Pget_external_count(creation) != 0 || H5Pget_layout(creation) == H5D_VIRTUAL)
        return ca_h5_fail(*child, "its values are stored in other files, which are not followed");
    return H5Pget_layout(creation) == H5D_CHUNKED ? check_chunks(*child, creation, &child->chunk)
                                                  : CA_OK;
}

ca_status ca_h5_child(ca_arena *arena, ca_h5 parent, const char *name, ca_h5 *child) {
    if (!ca_h5_has(parent, name))
        return ca_h5_fail(parent, "'%s' is missing", name);
    bool external = false;
    CA_H5_LOCAL(links, parent, local_links(&external), "open it");
    const hid_t handle = H5Oopen(parent.id, name, links);
    if (external)
        return ca_h5_fail(parent, "'%s' is a link to another file, which is not followed", name);
    return ca_h5_adopt(arena, parent, name, handle, child);
}

static herr_t add_name(hid_t group, const char *name, const H5L_info_t *link, void *dictionary) {
    (void)group, (void)link;
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    ca_dictionary_add(dictionary, valid);
    return 0;
}

ca_status ca_h5_children(ca_arena *arena, ca_h5 group, ca_names *names) {
    ca_dictionary *found;
    CA_TRY(ca_dictionary_new(arena, &found));
    CA_TRY(ca_h5_check(
        group, H5Literate(group.id, H5_INDEX_NAME, H5_ITER_INC, NULL, add_name, found), "list it"));
    *names = ca_dictionary_names(found);
    return CA_OK;
}

ca_status ca_h5_shape_of(ca_h5 dataset, ca_h5_shape *shape) {
    if (H5Iget_type(dataset.id) != H5I_DATASET)
        return ca_h5_fail(dataset, "it is not an array");
    CA_H5_LOCAL(space, dataset, H5Dget_space(dataset.id), "read it");
    hsize_t extents[H5S_MAX_RANK] = {H5Sget_simple_extent_type(space) != H5S_NULL, 1};
    const int dimensions = H5Sget_simple_extent_dims(space, extents, NULL);
    CA_TRY(ca_h5_check(dataset, dimensions, "read it"));
    if (dimensions > 2)
        return ca_h5_fail(dataset, "it has %d dimensions", dimensions);
    int64_t bytes;
    if (extents[0] > INT64_MAX / 16 || extents[1] > INT64_MAX / 16 ||
        __builtin_mul_overflow(16 * extents[0], extents[1], &bytes))
        return ca_h5_fail(dataset, "it claims an impossible size");
    *shape = (ca_h5_shape){dimensions, (int64_t)extents[0], (int64_t)extents[1]};
    return CA_OK;
}

ca_status ca_h5_select(ca_arena *arena, ca_h5 dataset, ca_picked rows, hid_t *in_memory,
                       hid_t *in_file) {
    const int64_t first = rows.listed ? 0 : rows.first, count = rows.count;
    ca_h5_shape shape;
    CA_TRY(ca_h5_shape_of(dataset, &shape));
    if (first < 0 || count < 0 || count > shape.rows - first)
        return ca_h5_fail(dataset, "it has %" PRId64 " rows, but %" PRId64 " are needed",
                          shape.rows, first + count);
    const hsize_t start[] = {first, 0}, extents[] = {count, shape.cols};
    CA_TRY(ca_h5_keep(arena, dataset, H5Dget_space(dataset.id), "select rows", in_file));
    CA_TRY(ca_h5_keep(arena, dataset, H5Screate_simple(shape.dimensions, extents, NULL),
                      "select rows", in_memory));
    CA_REQUIRE(dataset.error, !rows.listed || shape.dimensions == 1);
    if (shape.dimensions == 0)
        return CA_OK;
    return ca_h5_check(
        dataset,
        rows.listed
            ? H5Sselect_elements(*in_file, H5S_SELECT_SET, count, (const hsize_t *)rows.listed)
            : H5Sselect_hyperslab(*in_file, H5S_SELECT_SET, start, NULL, extents, NULL),
        "select rows");
}

/* HDF5's own reason is about the folders in which it looked for a plug-in. */
static ca_status require_filters(ca_h5 dataset) {
    CA_H5_LOCAL(creation, dataset, H5Dget_create_plist(dataset.id), "read it");
    for (int at = 0; at < H5Pget_nfilters(creation); at++) {
        char name[40] = "";
        const H5Z_filter_t filter =
            H5Pget_filter2(creation, at, NULL, NULL, NULL, sizeof name, name, NULL);
        if (H5Zfilter_avail(filter) > 0)
            continue;
        name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS " -")] = '\0';
        return ca_h5_fail(dataset,
                          "it is compressed by the HDF5 filter %d (%s), which cannot be read; open "
                          "it in Python after `import hdf5plugin`, and save it with gzip, LZF, "
                          "zstd or Blosc",
                          filter, *name ? name : "unnamed");
    }
    return CA_OK;
}

ca_status ca_h5_fetch(ca_h5 dataset, hid_t type, hid_t in_memory, hid_t in_file, hid_t transfer,
                      void *values) {
    ca_filters_expect(dataset.chunk);
    const herr_t result = H5Dread(dataset.id, type, in_memory, in_file, transfer, values);
    const ca_status status = ca_h5_check(dataset, result, "read it");
    if (status != CA_OK)
        CA_TRY(require_filters(dataset));
    return status;
}

ca_status ca_h5_pick_rows(ca_h5 dataset, hid_t type, ca_picked rows, void *values) {
    if (rows.count == 0)
        return CA_OK;
    CA_ARENA(scratch, dataset.error);
    hid_t in_memory, in_file;
    CA_TRY(ca_h5_select(&scratch, dataset, rows, &in_memory, &in_file));
    return ca_h5_fetch(dataset, type, in_memory, in_file, H5P_DEFAULT, values);
}

ca_status ca_h5_read_rows(ca_h5 dataset, hid_t type, int64_t first, int64_t count, void *values) {
    return ca_h5_pick_rows(dataset, type, (ca_picked){first, .count = count}, values);
}

ca_status ca_h5_fields(ca_arena *arena, ca_h5 dataset, ca_names *names) {
    CA_ARENA(scratch, arena->error);
    hid_t type;
    ca_dictionary *found;
    CA_TRY(ca_h5_field_type(&scratch, dataset, NULL, &type));
    CA_TRY(ca_dictionary_new(arena, &found));
    for (int at = 0; H5Tget_class(type) == H5T_COMPOUND && at < H5Tget_nmembers(type); at++) {
        char *name = H5Tget_member_name(type, at);
        add_name(dataset.id, name ? name : "", NULL, found);
        H5free_memory(name);
    }
    *names = ca_dictionary_names(found);
    return names->count ? CA_OK : ca_h5_fail(dataset, "it is not a table");
}

ca_status ca_h5_field_type(ca_arena *arena, ca_h5 dataset, const char *field, hid_t *type) {
    CA_TRY(ca_h5_keep(arena, dataset, H5Dget_type(dataset.id), "read it", type));
    if (!field)
        return CA_OK;
    const int place = H5Tget_member_index(*type, field);
    if (place < 0)
        return ca_h5_fail(dataset, "'%s' is missing", field);
    return ca_h5_keep(arena, dataset, H5Tget_member_type(*type, place), "read it", type);
}

ca_status ca_h5_select_field(ca_arena *arena, ca_h5 dataset, const char *field, hid_t *type) {
    if (!field)
        return CA_OK;
    const hid_t member = *type;
    CA_TRY(
        ca_h5_keep(arena, dataset, H5Tcreate(H5T_COMPOUND, H5Tget_size(member)), "read it", type));
    return ca_h5_check(dataset, H5Tinsert(*type, field, 0, member), "read it");
}

ca_status ca_h5_read_field(ca_h5 dataset, const char *field, hid_t type, int64_t first,
                           int64_t count, void *values) {
    CA_ARENA(scratch, dataset.error);
    CA_TRY(ca_h5_select_field(&scratch, dataset, field, &type));
    return ca_h5_read_rows(dataset, type, first, count, values);
}

static ca_status check_density(ca_h5 dataset, int64_t count, int64_t most_a_byte) {
    if (count / most_a_byte > ca_h5_file_bytes(dataset))
        return ca_h5_fail(dataset, "it claims %" PRId64 " values, more than the file can hold",
                          count);
    return CA_OK;
}

ca_status ca_h5_check_claim(ca_h5 dataset, int64_t count) {
    return check_density(dataset, count, MOST_SHRINKING);
}

ca_status ca_h5_check_names(ca_h5 dataset, int64_t count) {
    return check_density(dataset, count, MOST_NAMES_A_BYTE);
}

ca_status ca_h5_read_as(ca_h5 parent, const char *name, hid_t type, ca_h5_shape shape,
                        void *values) {
    CA_ARENA(scratch, parent.error);
    ca_h5 dataset;
    ca_h5_shape found;
    CA_TRY(ca_h5_child(&scratch, parent, name, &dataset));
    CA_TRY(ca_h5_shape_of(dataset, &found));
    if (found.rows != shape.rows || found.cols != shape.cols)
        return ca_h5_fail(dataset,
                          "it is %" PRId64 " by %" PRId64 ", but should be %" PRId64 " by %" PRId64,
                          found.rows, found.cols, shape.rows, shape.cols);
    return ca_h5_read_rows(dataset, type, 0, shape.cols ? shape.rows : 0, values);
}

bool ca_h5_has_attribute(ca_h5 object, const char *name) {
    return H5Aexists(object.id, name) > 0;
}

ca_status ca_h5_open_attribute(ca_arena *arena, ca_h5 object, const char *name, ca_h5 *attribute,
                               int64_t *count) {
    if (!ca_h5_has_attribute(object, name))
        return ca_h5_fail(object, "the attribute '%s' is missing", name);
    CA_TRY(ca_h5_name_child(arena, object, name, attribute));
    CA_TRY(ca_h5_keep(arena, *attribute, H5Aopen(object.id, name, H5P_DEFAULT), "open it",
                      &attribute->id));
    hid_t space;
    CA_TRY(ca_h5_keep(arena, *attribute, H5Aget_space(attribute->id), "read it", &space));
    *count = H5Sget_simple_extent_npoints(space);
    return ca_h5_check(*attribute, *count, "read it");
}

ca_status ca_h5_get_as(ca_h5 object, const char *name, hid_t type, int64_t count, void *values) {
    CA_ARENA(scratch, object.error);
    ca_h5 attribute;
    int64_t found;
    CA_TRY(ca_h5_open_attribute(&scratch, object, name, &attribute, &found));
    if (found != count)
        return ca_h5_fail(attribute, "it has %" PRId64 " values, but should have %" PRId64, found,
                          count);
    return count ? ca_h5_check(attribute, H5Aread(attribute.id, type, values), "read it") : CA_OK;
}
