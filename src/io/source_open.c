/* Tells a file's format by its content, and hands it to that format's reader. */
#include "io/formats.h"
#include "io/text_file.h"

#include <glib.h>
#include <string.h>

typedef enum { HDF5, FOLDER, TEXT } container;

#define STARTS_WITH(start, mark)                                                                   \
    ((start)->count >= (int64_t)sizeof(mark) - 1 &&                                                \
     memcmp((start)->bytes, mark, sizeof(mark) - 1) == 0)
#define FROM_R                                                                                     \
    "convert it in R: anndataR::write_h5ad(object, 'cells.h5ad') takes a Seurat or "               \
    "SingleCellExperiment object"
#define FROM_ZARR "convert it in Python: anndata.read_zarr(path).write_h5ad('cells.h5ad')"

static bool is_named(const char *path, const char *pattern) {
    return g_regex_match_simple(pattern, path, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool folder_has(const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

/* HDF5's signature may follow a user block, whose size is a power of 2. */
static bool is_hdf5(const ca_file_start *start) {
    for (int64_t at = 0; at + 8 <= start->count; at = at ? 2 * at : 512)
        if (memcmp(start->bytes + at, "\211HDF\r\n\032\n", 8) == 0)
            return true;
    return false;
}

static bool is_text(const ca_file_start *start) {
    return STARTS_WITH(start, "\xff\xfe") || STARTS_WITH(start, "\xfe\xff") ||
           (start->count > 0 && (int64_t)strlen(start->bytes) == start->count);
}

static const char *advice_for(const char *path, const ca_file_start *start) {
    if (is_hdf5(start))
        return start->is_zipped ? "it is gzipped HDF5; unpack it first, with gunzip" : NULL;
    if (folder_has(path, ".zgroup") || folder_has(path, "zarr.json"))
        return "Zarr cannot be read; " FROM_ZARR;
    if (STARTS_WITH(start, "X\n\0\0") || STARTS_WITH(start, "RDX") ||
        (start->count && !is_text(start) && is_named(path, "\\.(rds|rda|rdata|qs)(\\.gz)?$")))
        return "R's own files cannot be read; " FROM_R;
    if (STARTS_WITH(start, "PK\3\4"))
        return "it is a zip file; unpack it, save a workbook as CSV or, for Zarr, " FROM_ZARR;
    if (STARTS_WITH(start, "\xfd"
                           "7zXZ") ||
        STARTS_WITH(start, "\x28\xb5\x2f\xfd") || (STARTS_WITH(start, "BZh") && !is_text(start)))
        return "only gzip is read; unpack it first";
    if (start->count > 262 && memcmp(start->bytes + 257, "ustar", 5) == 0 && !is_text(start))
        return "it is a tar archive; unpack it first";
    if (start->count == 0 && g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return "it is empty; it may have been truncated";
    if (start->count && !is_text(start))
        return "it is neither HDF5 nor text; it is damaged, or of a format that cannot be read";
    return NULL;
}

/* What is no regular file goes to HDF5, which says what is wrong with it. */
static container container_of(const char *path, const ca_file_start *start) {
    const size_t mark = STARTS_WITH(start, "\xef\xbb\xbf") ? 3 : 0;
    if (g_file_test(path, G_FILE_TEST_IS_DIR) ||
        !g_ascii_strncasecmp(start->bytes + mark, CA_MATRIX_MARKET, strlen(CA_MATRIX_MARKET)))
        return FOLDER;
    return is_text(start) && !is_hdf5(start) ? TEXT : HDF5;
}

static ca_status open_hdf5(ca_arena *arena, ca_comm *comm, ca_source *source) {
    ca_h5 file;
    ca_names groups;
    CA_TRY(ca_h5_open(arena, comm, source->path, &file));
    if (ca_h5_has(file, "mod"))
        return ca_h5mu_open(arena, file, source);
    if (ca_h5_has(file, "obs"))
        return ca_h5ad_open(arena, file, source);
    if (ca_h5_has(file, "col_attrs"))
        return ca_loom_open(arena, file, source);
    CA_TRY(ca_tenx_h5_groups(arena, file, &groups));
    if (groups.count)
        return ca_tenx_h5_open(arena, file, groups, source->layer, source);
    if (ca_h5_has(file, "assays"))
        return ca_h5_fail(file, "h5Seurat cannot be read; " FROM_R);
    return ca_h5_fail(file, "it is HDF5, but not h5ad, h5mu, 10x or loom");
}

static ca_status name_after_file(ca_arena *arena, ca_source *source) {
    g_autofree char *name = g_path_get_basename(source->path);
    for (int cuts = is_named(name, "\\.gz$") ? 2 : 1; cuts > 0; cuts--) {
        char *dot = strrchr(name, '.');
        if (dot && dot != name)
            *dot = '\0';
    }
    CA_FORMAT(arena, source->name, "%s", name);
    return CA_OK;
}

ca_status ca_source_open(ca_arena *arena, ca_comm *comm, const char *path, const char *layer,
                         ca_source **source) {
    ca_file_start start;
    CA_TRY(ca_unzip_peek(path, &start, arena->error));
    const char *advice = advice_for(path, &start);
    if (advice)
        return ca_fail(arena->error, "%s: %s", path, advice);
    CA_NEW(arena, *source, 1);
    (*source)->error = arena->error;
    (*source)->layer = layer;
    CA_FORMAT(arena, (*source)->path, "%s", path);
    const container kind = container_of(path, &start);
    if (kind == FOLDER)
        return ca_folder_open(arena, *source);
    CA_TRY(name_after_file(arena, *source));
    return kind == TEXT ? ca_text_matrix_open(arena, *source) : open_hdf5(arena, comm, *source);
}

ca_status ca_source_files(ca_arena *arena, const char *path, ca_names *files) {
    ca_file_start start;
    ca_folder found = {.matrices = {&path, 1}}, folder;
    if (ca_unzip_peek(path, &start, arena->error) == CA_OK &&
        container_of(path, &start) == FOLDER && ca_folder_find(arena, path, &folder) == CA_OK)
        found = folder;
    *files = (ca_names){0};
    CA_NEW(arena, files->items, found.matrices.count + CA_FOLDER_LISTS);
    for (int64_t at = 0; at < found.matrices.count; at++)
        files->items[files->count++] = found.matrices.items[at];
    for (int list = 0; list < CA_FOLDER_LISTS; list++)
        if (found.lists[list])
            files->items[files->count++] = found.lists[list];
    return CA_OK;
}
