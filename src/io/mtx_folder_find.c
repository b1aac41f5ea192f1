/* Tells which tool wrote a folder, and which of its files belong together. */
#include "base/files.h"
#include "io/formats.h"

#include <glib.h>
#include <string.h>

enum { MOST_SUBFOLDERS = 3, MOST_SUMMED = 3 };

static const ca_folder_layout layouts[] = {
    {"10x folder", /* and STARsolo's */
     "^(matrix|(un)?spliced|UniqueAndMult-.*|umiDedup-.*)\\.mtx",
     {{"barcodes.tsv", "cells.tsv", "barcodes.txt", "cells.txt"},
      {"features.tsv", "genes.tsv", "features.txt", "genes.txt"}},
     .subfolders = {"filtered"}},
    {"kallisto folder",
     "^((mature|nascent|ambiguous|cell|nucleus|total|2)\\.)?mtx",
     {{"barcodes.txt"}, {"genes.txt"}, {"genes.names.txt"}, {"barcodes.prefix.txt"}},
     .subfolders = {"counts_filtered", "counts_unfiltered"},
     .cells_in_rows = true},
    {"alevin folder",
     "^quants_mat\\.mtx",
     {{"quants_mat_rows.txt"},
      {"quants_mat_cols.txt"},
      {"gene_id_to_name.tsv", "../gene_id_to_name.tsv"}},
     .subfolders = {"alevin", "af_quant"},
     .cells_in_rows = true,
     .symbols_follow_ids = true,
     .has_states = true},
    {"Parse folder",
     "^(count_matrix|DGE)\\.mtx",
     {{"cell_metadata.csv"}, {"all_genes.csv", "genes.csv"}},
     .cell_key = "bc_wells",
     .subfolders = {"DGE_filtered"},
     .cells_in_rows = true}};

/* Of several matrices, the first of these sets that is complete makes X. */
static const char *const sums[][MOST_SUMMED + 1] = {{"matrix", "2", "ambiguous"}, /* bustools */
                                                    {"matrix"},
                                                    {"spliced", "unspliced", "ambiguous"},
                                                    {"mature", "nascent", "ambiguous"}};

/* `start` is a path up to the end of the prefix. The caller frees the result, which may be NULL. */
static char *find_list(const char *start, const char *const *spellings) {
    for (; *spellings; spellings++)
        for (int zipped = 0; zipped < 2; zipped++) {
            char *path = g_strconcat(start, *spellings, zipped ? ".gz" : "", NULL);
            if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
                return path;
            g_free(path);
        }
    return NULL;
}

static const char *name_in(const char *path) {
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

typedef struct {
    const ca_folder_layout *layout;
    const char *rest; /* of the matrix's path, after the prefix */
} fit;

/* The prefix is the longest start of the matrix's name that some list has too. */
static fit fit_layout(const char *matrix) {
    const char *name = name_in(matrix);
    fit best = {layouts, name};
    int most = 0;
    for (const char *rest = name + strlen(name); rest >= name && most < 2; rest--) {
        if (rest > name && !strchr("._-", rest[-1]) && !g_str_has_prefix(rest, "matrix") &&
            !g_str_has_prefix(rest, "mtx"))
            continue;
        g_autofree char *start = g_strndup(matrix, rest - matrix);
        for (const ca_folder_layout *tried = layouts; tried < layouts + CA_COUNT(layouts);
             tried++) {
            g_autofree char *cells = find_list(start, tried->lists[CA_CELL_LIST]);
            g_autofree char *genes = find_list(start, tried->lists[CA_GENE_LIST]);
            const int signs = 2 * (cells != NULL) + 2 * (genes != NULL) +
                              g_regex_match_simple(tried->matrix, rest, G_REGEX_RAW, 0);
            if (signs > most || (signs == 1 && most == 1))
                best = (fit){tried, rest};
            most = MAX(most, signs);
        }
    }
    return best;
}

static ca_status find_lists(ca_arena *arena, const char *matrix, fit found, ca_folder *folder) {
    g_autofree char *start = g_strndup(matrix, found.rest - matrix);
    folder->layout = found.layout;
    for (int list = 0; list < CA_FOLDER_LISTS; list++) {
        g_autofree char *path = find_list(start, found.layout->lists[list]);
        if (path)
            CA_FORMAT(arena, folder->lists[list], "%s", path);
        else if (list <= CA_GENE_LIST)
            return ca_fail(arena->error, "%s: there is no %s%s, gzipped or not, to go with it",
                           matrix, start, found.layout->lists[list][0]);
    }
    return CA_OK;
}

/* Of a matrix that is there both gzipped and not, the plain one. */
static ca_status list_matrices(ca_arena *arena, const char *place, ca_names *matrices) {
    g_autoptr(GPtrArray) listing = ca_folder_names(place);
    ca_dictionary *found;
    CA_TRY(ca_dictionary_new(arena, &found));
    for (guint at = 0; at < listing->len; at++) {
        const char *name = listing->pdata[at];
        CA_PATH(path, place, name);
        const bool is_zipped = g_str_has_suffix(name, ".gz");
        g_autofree char *plain = g_strndup(path, strlen(path) - (is_zipped ? 3 : 0));
        if (*name != '.' && g_str_has_suffix(plain, ".mtx") &&
            !(is_zipped && g_file_test(plain, G_FILE_TEST_EXISTS)))
            ca_dictionary_add(found, path);
    }
    *matrices = ca_dictionary_names(found);
    return CA_OK;
}

/* The caller frees the result, which may be NULL. */
static char *find_subfolder(const char *place) {
    for (int at = 0; at < CA_COUNT(layouts); at++)
        for (const char *const *name = layouts[at].subfolders; *name; name++) {
            char *path = g_build_filename(place, *name, NULL);
            if (g_file_test(path, G_FILE_TEST_IS_DIR))
                return path;
            g_free(path);
        }
    return NULL;
}

static ca_status find_matrices(ca_arena *arena, const char *path, ca_names *matrices) {
    const char *place = path;
    for (int depth = 0; depth <= MOST_SUBFOLDERS; depth++) {
        CA_TRY(list_matrices(arena, place, matrices));
        if (matrices->count)
            return CA_OK;
        g_autofree char *inner = find_subfolder(place);
        if (!inner)
            break;
        CA_FORMAT(arena, place, "%s", inner);
    }
    g_autofree char *binary = g_build_filename(place, "quants_mat.gz", NULL);
    if (g_file_test(binary, G_FILE_TEST_EXISTS))
        return ca_fail(arena->error,
                       "%s: alevin's binary matrix cannot be read; quantify again with --use-mtx "
                       "or, in salmon, --dumpMtx",
                       binary);
    return ca_fail(arena->error,
                   "%s: it is a folder without a matrix.mtx or another .mtx file; give the folder "
                   "that has one, or the files themselves",
                   path);
}

/* Puts first the matrices that make X, and says how many they are. */
static int64_t order_matrices(ca_names paths, ca_names names) {
    for (int at = 0; paths.count > 1 && at < CA_COUNT(sums); at++) {
        int64_t count = 0;
        while (sums[at][count] && ca_names_find(names, sums[at][count]) >= 0)
            count++;
        if (sums[at][count])
            continue;
        for (int64_t to = 0; to < count; to++) {
            const int64_t from = ca_names_find(names, sums[at][to]);
            const char *path = paths.items[from];
            paths.items[from] = paths.items[to];
            names.items[from] = names.items[to];
            paths.items[to] = path;
            names.items[to] = sums[at][to];
        }
        return count;
    }
    return paths.count == 1;
}

/* Matrices are of one study if they have one prefix, and so the same lists. */
static ca_status name_matrices(ca_arena *arena, const char *path, size_t start, ca_folder *folder) {
    const ca_names paths = folder->matrices;
    ca_names *names = &folder->matrix_names;
    CA_NEW(arena, names->items, paths.count);
    for (; names->count < paths.count; names->count++) {
        const char *matrix = paths.items[names->count];
        if (strncmp(matrix, paths.items[0], start) != 0 ||
            (names->count && fit_layout(matrix).rest != matrix + start))
            break;
        const char *end = g_strrstr(matrix + start, ".mtx");
        g_autofree char *name = g_utf8_make_valid(matrix + start, end ? end - matrix - start : 0);
        CA_FORMAT(arena, names->items[names->count], "%s", *name ? name : "matrix");
    }
    folder->summed = names->count == paths.count ? order_matrices(paths, *names) : 0;
    if (folder->summed)
        return CA_OK;
    for (int64_t at = 0; at < paths.count; at++)
        names->items[at] = name_in(paths.items[at]);
    return ca_fail(arena->error, "%s: it has several matrices (%s); give each by its path", path,
                   CA_PREVIEW(((ca_names){names->items, paths.count}), 4, 512));
}

/* After its files' prefix or, without one, its folder. */
static ca_status name_study(ca_arena *arena, const char *place, const char *prefix, const char *end,
                            const char **name) {
    while (end > prefix && strchr("._-", end[-1]))
        end--;
    g_autofree char *whole = g_canonicalize_filename(place, NULL);
    g_autofree char *found =
        end > prefix ? g_strndup(prefix, end - prefix) : g_path_get_basename(whole);
    CA_FORMAT(arena, *name, "%s", found);
    return CA_OK;
}

ca_status ca_folder_find(ca_arena *arena, const char *path, ca_folder *folder) {
    const bool is_folder = g_file_test(path, G_FILE_TEST_IS_DIR);
    *folder = (ca_folder){0};
    if (is_folder) {
        CA_TRY(find_matrices(arena, path, &folder->matrices));
    } else {
        CA_NEW_COPY(arena, folder->matrices.items, &path, folder->matrices.count = 1);
    }
    const char *first = folder->matrices.items[0];
    const fit found = fit_layout(first);
    g_autofree char *place = is_folder ? g_strdup(path) : g_path_get_dirname(path);
    CA_TRY(name_matrices(arena, path, found.rest - first, folder));
    CA_TRY(name_study(arena, place, name_in(first), found.rest, &folder->name));
    return find_lists(arena, first, found, folder);
}
