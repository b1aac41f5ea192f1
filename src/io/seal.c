#include "io/seal.h"

#include "base/files.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define MARK "\ncellarbor crc32 "
#define SEAL MARK "%08x\n"
enum { MARK_BYTES = sizeof MARK - 1, SEAL_BYTES = MARK_BYTES + 9 };

ca_status ca_seal_add(const char *path, ca_error *error) {
    ca_checksum checksum;
    FILE *file = ca_file_checksum(path, 0, INT64_MAX, &checksum) ? fopen(path, "ae") : NULL;
    const bool written = file && fprintf(file, SEAL, checksum.value) == SEAL_BYTES;
    if (!file || fclose(file) != 0 || !written)
        return ca_fail_to_write(error, path, errno);
    return CA_OK;
}

ca_seal ca_seal_check(const char *path) {
    FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "re") : NULL;
    if (!file)
        return CA_SEAL_NONE;
    char found[SEAL_BYTES];
    const int64_t sealed = fseeko(file, -SEAL_BYTES, SEEK_END) == 0 ? ftello(file) : -1;
    const bool is_marked = sealed >= 0 && fread(found, SEAL_BYTES, 1, file) == 1 &&
                           memcmp(found, MARK, MARK_BYTES) == 0;
    (void)fclose(file);
    ca_checksum checksum;
    if (!is_marked || !ca_file_checksum(path, 0, sealed, &checksum))
        return CA_SEAL_NONE;
    g_autofree char *expected = g_strdup_printf(SEAL, checksum.value);
    return memcmp(found, expected, SEAL_BYTES) == 0 ? CA_SEAL_WHOLE : CA_SEAL_BROKEN;
}
