#include "output/run_json.h"

#include "base/checksum.h"
#include "base/files.h"
#include "comm/message.h"
#include "io/text_file.h"

#include <errno.h>
#include <libdeflate.h>
#include <string.h>

/* Users edit this one. */
#define EDITABLE "tree.tsv"

/* Numbers of so few digits come back from the text as they were written. */
#define DIGITS JSON_REAL_PRECISION(9)

/* A smaller file is left to rank 0. */
enum { SHARED_BYTES = 1 << 20 };

static json_t *entry_of(ca_checksum checksum) {
    return json_pack("{sI so}", "bytes", (json_int_t)checksum.bytes, "crc32",
                     json_sprintf("%08x", checksum.value));
}

static bool is_entry_of(const json_t *entry, ca_checksum checksum) {
    json_auto_t *found = entry_of(checksum);
    return json_equal(found, entry);
}

bool ca_run_json_matches(const char *path, const json_t *entry) {
    ca_checksum checksum;
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
           ca_file_checksum(path, 0, INT64_MAX, &checksum) && is_entry_of(entry, checksum);
}

static ca_status cannot_read(const char *path, ca_error *error) {
    return ca_fail(error, "%s: cannot read it for its checksum (%s)", path, g_strerror(errno));
}

/* Each rank sums its share of the file. */
static ca_status sum_together(ca_comm *comm, const char *path, ca_checksum *whole) {
    CA_ARENA(scratch, comm->error);
    int64_t bytes = 0;
    if (comm->rank == 0 && !ca_file_size(path, &bytes))
        return cannot_read(path, comm->error);
    CA_TRY(ca_comm_broadcast(comm, &bytes, sizeof bytes, 0));
    const ca_share own = ca_share_of(bytes, SHARED_BYTES, comm->rank, comm->ranks);
    ca_checksum part = {0};
    if (own.count && !ca_file_checksum(path, own.first, own.count, &part))
        return cannot_read(path, comm->error);
    ca_received parts;
    CA_TRY(ca_comm_gather(comm, &scratch, &part, sizeof part, CA_ALL_RANKS, &parts));
    *whole = (ca_checksum){0};
    for (int rank = 0; rank < comm->ranks; rank++)
        *whole = ca_checksum_join(*whole, ((const ca_checksum *)parts.data)[rank]);
    if (whole->bytes != own.total)
        return ca_fail(comm->error, "%s: it is shorter on some ranks, or is being changed", path);
    return CA_OK;
}

ca_status ca_run_json_add_files(ca_comm *comm, const char *folder, json_t *record) {
    CA_ARENA(scratch, comm->error);
    g_autoptr(GPtrArray) found = comm->rank == 0 ? ca_folder_names(folder) : g_ptr_array_new();
    ca_names names = {(const char **)found->pdata, found->len};
    CA_TRY(ca_comm_gather_names(comm, &scratch, names, CA_ALL_RANKS, &names));
    json_auto_t *files = json_object();
    for (int64_t at = 0; at < names.count; at++) {
        CA_PATH(path, folder, names.items[at]);
        ca_checksum checksum;
        CA_TRY(sum_together(comm, path, &checksum));
        if (json_object_set_new(files, names.items[at], entry_of(checksum)))
            return ca_out_of_memory(comm->error);
    }
    return json_object_set(record, "outputs", files) ? ca_out_of_memory(comm->error) : CA_OK;
}

/* It covers the values but not their layout, so a record that was only reformatted still has it. */
static json_t *checksum_of(const json_t *record) {
    g_autofree char *text = json_dumps(record, JSON_COMPACT | JSON_SORT_KEYS | DIGITS);
    return text ? json_sprintf("%08x", libdeflate_crc32(0, text, strlen(text))) : NULL;
}

ca_status ca_run_json_write(const char *folder, json_t *record, ca_error *error) {
    g_autofree char *text = NULL;
    if (json_object_set_new(record, "format_version", json_integer(CA_FOLDER_VERSION)) ||
        json_object_set_new(record, "crc32", checksum_of(record)) ||
        !(text = json_dumps(record, JSON_INDENT(2) | DIGITS)))
        return ca_out_of_memory(error);
    CA_PATH(path, folder, CA_RECORD);
    g_autofree char *ended = g_strconcat(text, "\n", NULL);
    return ca_text_write(path, ended, error);
}

static json_t *load(const char *path) {
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? json_load_file(path, 0, NULL) : NULL;
}

static bool is_plain(const char *name) {
    return *name && *name != '.' && !strchr(name, '/');
}

json_t *ca_run_json_read(const char *folder) {
    CA_PATH(path, folder, CA_RECORD);
    json_auto_t *record = load(path);
    const bool is_ours = json_is_object(json_object_get(record, "outputs")) &&
                         json_object_get(record, "format_version") &&
                         json_object_get(record, "crc32");
    return is_ours ? g_steal_pointer(&record) : NULL;
}

const json_t *ca_run_json_entry(const json_t *record, const char *name) {
    return json_object_get(json_object_get(record, "outputs"), name);
}

json_t *ca_run_json_files(const char *folder) {
    json_auto_t *record = ca_run_json_read(folder);
    json_t *listed = json_object(), *entry;
    const char *name;
    json_object_foreach(json_object_get(record, "outputs"), name, entry) {
        if (is_plain(name))
            json_object_set(listed, name, entry);
    }
    return listed;
}

static ca_status check_record(const char *path, json_t *record, ca_error *error) {
    const json_int_t version = json_integer_value(json_object_get(record, "format_version"));
    if (version > CA_FOLDER_VERSION)
        return ca_fail(error,
                       "%s: has format version %lld, and this cellarbor reads up to version %d; "
                       "use a newer cellarbor",
                       path, (long long)version, CA_FOLDER_VERSION);
    json_auto_t *stated = json_incref(json_object_get(record, "crc32"));
    json_object_del(record, "crc32");
    json_auto_t *found = record ? checksum_of(record) : NULL;
    if (!json_equal(stated, found))
        return ca_fail(error, "%s: is damaged, or is not cellarbor's", path);
    return CA_OK;
}

static ca_status check_file(ca_comm *comm, const char *folder, const char *name,
                            const json_t *entry) {
    ca_error *error = comm->error;
    CA_PATH(path, folder, name);
    if (!is_plain(name) || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return ca_fail(error, "%s: is missing, though " CA_RECORD " lists it", path);
    if (strcmp(name, EDITABLE) == 0)
        return CA_OK;
    ca_checksum checksum;
    CA_TRY(sum_together(comm, path, &checksum));
    if (!is_entry_of(entry, checksum))
        return ca_fail(
            error, "%s: is damaged or changed; its size and checksum are not those in " CA_RECORD,
            path);
    return CA_OK;
}

static void release_json(void *json) {
    json_decref(json);
}

ca_status ca_run_json_verify(ca_comm *comm, ca_arena *arena, const char *folder, json_t **record) {
    CA_PATH(path, folder, CA_RECORD);
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
        return ca_fail(arena->error, "%s: there is no such folder", folder);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return ca_fail(arena->error, "%s: is missing, so the folder holds no whole result", path);
    *record = load(path);
    CA_TRY(ca_arena_own(arena, *record, release_json));
    CA_TRY(check_record(path, *record, arena->error));
    const char *name;
    json_t *entry;
    json_object_foreach(json_object_get(*record, "outputs"), name, entry) {
        CA_TRY(check_file(comm, folder, name, entry));
    }
    return CA_OK;
}
