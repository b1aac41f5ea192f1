#include "comm/checkpoint_file.h"

#include "base/checksum.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <string.h>
#include <sys/stat.h>

enum { LONGEST_TEXT = 64 << 20 };

static void expect(ca_checkpoint_file *file, bool condition, int cause) {
    if (!condition && !file->failure)
        file->failure = cause;
}

static void check_call(ca_checkpoint_file *file, bool succeeded) {
    expect(file, succeeded, errno ? errno : EIO);
}

void ca_checkpoint_file_open(ca_checkpoint_file *file, const char *path) {
    *file = (ca_checkpoint_file){.stream = fopen(path, "rbe")};
    check_call(file, file->stream);
    if (file->failure)
        return;
    /* Any bytes that end in their own CRC-32, low byte first, have this one. */
    const uint32_t residue = 0x2144df1c;
    ca_checksum found = {0};
    check_call(file, ca_file_checksum(path, 0, INT64_MAX, &found));
    expect(file, found.value == residue, EBADMSG);
}

void ca_checkpoint_file_create(ca_checkpoint_file *file, const char *path) {
    g_autofree char *folder = g_path_get_dirname(path);
    (void)mkdir(folder, 0700);
    *file = (ca_checkpoint_file){.temporary = g_strconcat(path, ".XXXXXX", NULL)};
    const int descriptor = g_mkstemp_full(file->temporary, O_WRONLY | O_CLOEXEC, 0666);
    check_call(file, descriptor >= 0 && (file->stream = fdopen(descriptor, "wb")));
}

void ca_checkpoint_file_commit(ca_checkpoint_file *file, const char *path) {
    uint32_t checksum = GUINT32_TO_LE(file->checksum);
    ca_checkpoint_file_bytes(file, &checksum, sizeof checksum);
    if (!file->failure)
        check_call(file, fflush(file->stream) == 0 && ca_path_sync(file->temporary) &&
                             rename(file->temporary, path) == 0);
}

void ca_checkpoint_file_bytes(ca_checkpoint_file *file, void *data, int64_t bytes) {
    if (file->failure || !bytes)
        return;
    if (file->temporary) {
        file->checksum = libdeflate_crc32(file->checksum, data, (size_t)bytes);
        check_call(file, fwrite(data, (size_t)bytes, 1, file->stream) == 1);
    } else {
        expect(file, fread(data, (size_t)bytes, 1, file->stream) == 1, EBADMSG);
    }
}

void ca_checkpoint_file_text(ca_checkpoint_file *file, GString *text) {
    int64_t length = (int64_t)text->len;
    ca_checkpoint_file_bytes(file, &length, sizeof length);
    expect(file, length >= 0 && length <= LONGEST_TEXT, EBADMSG);
    if (!file->failure)
        ca_checkpoint_file_bytes(file, g_string_set_size(text, (gsize)length)->str, length);
}

void ca_checkpoint_file_heading(ca_checkpoint_file *file, const char *name, int64_t bytes) {
    g_autoptr(GString) found = g_string_new(name);
    int64_t found_bytes = bytes;
    ca_checkpoint_file_text(file, found);
    ca_checkpoint_file_bytes(file, &found_bytes, sizeof found_bytes);
    expect(file, strcmp(found->str, name) == 0 && found_bytes == bytes, EBADMSG);
}

void ca_checkpoint_file_close(ca_checkpoint_file *file) {
    if (file->stream)
        (void)fclose(file->stream);
    if (file->temporary)
        (void)remove(file->temporary);
    g_free(file->temporary);
    *file = (ca_checkpoint_file){0};
}
