#include "base/large_blocks.h"

#include <glib.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/* A block's size comes before it. The grain is a multiple of any system's page. */
enum { HEADER = 64, GRAIN = 64 << 10, MOST_SPARES = 32, MOST_SPARE_BYTES = 64 << 20 };

typedef struct {
    char *start;
    size_t bytes;
} span;

static GMutex mutex;
static struct {
    bool reuses;
    size_t used, most_used, spare;
    int count;
    span spares[MOST_SPARES + 1];
} pool;

static span take_spare(int at) {
    const span taken = pool.spares[at];
    pool.spares[at] = pool.spares[--pool.count];
    pool.spare -= taken.bytes;
    return taken;
}

/* Joins it to its neighbours. */
static void add_spare(span added) {
    for (int at = pool.count - 1; at >= 0; at--) {
        const span other = pool.spares[at];
        if (other.start + other.bytes == added.start || added.start + added.bytes == other.start)
            added = (span){MIN(added.start, other.start), added.bytes + take_spare(at).bytes};
    }
    pool.spares[pool.count++] = added;
    pool.spare += added.bytes;
}

/* The smallest spare of at least that size, or -1. */
static int smallest_spare(size_t bytes) {
    int best = -1;
    for (int at = 0; at < pool.count; at++)
        if (pool.spares[at].bytes >= bytes &&
            (best < 0 || pool.spares[at].bytes < pool.spares[best].bytes))
            best = at;
    return best;
}

/* Gives the system all but so many spare bytes, from the smallest spares. */
static void keep_only(size_t bytes) {
    while (pool.spare > bytes || pool.count > MOST_SPARES) {
        const span spare = take_spare(smallest_spare(0));
        const size_t kept = pool.count < MOST_SPARES && pool.spare < bytes ? bytes - pool.spare : 0;
        (void)munmap(spare.start + kept, spare.bytes - kept);
        if (kept)
            add_spare((span){spare.start, kept});
    }
}

/* Faulting in small pages costs more than most of the loops that fill them. */
static char *map_huge_pages(size_t bytes) {
    char *mapped = mmap(NULL, bytes + CA_HUGE_PAGE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    const size_t before = -(uintptr_t)mapped % CA_HUGE_PAGE;
    if (before)
        (void)munmap(mapped, before);
    (void)munmap(mapped + before + bytes, CA_HUGE_PAGE - before);
    (void)madvise(mapped + before, bytes, MADV_HUGEPAGE);
    return mapped + before;
}

static char *find_room(size_t bytes) {
    const int best = smallest_spare(bytes);
    if (best < 0) {
        keep_only(MAX(pool.most_used, pool.used + bytes) - pool.used - bytes);
        return map_huge_pages(bytes);
    }
    const span spare = take_spare(best);
    if (spare.bytes > bytes)
        add_spare((span){spare.start + bytes, spare.bytes - bytes});
    return spare.start;
}

void *ca_large_block_new(size_t bytes) {
    if (bytes > SIZE_MAX / 2)
        return NULL;
    bytes = (bytes + HEADER + GRAIN - 1) / GRAIN * GRAIN;
    g_mutex_lock(&mutex);
    char *start = find_room(bytes);
    pool.used += start ? bytes : 0;
    pool.most_used = MAX(pool.most_used, pool.used);
    g_mutex_unlock(&mutex);
    if (!start)
        return NULL;
    *(size_t *)(void *)start = bytes;
    return start + HEADER;
}

void ca_large_block_free(void *block) {
    char *start = (char *)block - HEADER;
    const span freed = {start, *(size_t *)(void *)start};
    g_mutex_lock(&mutex);
    pool.used -= freed.bytes;
    add_spare(freed);
    keep_only(pool.reuses ? MOST_SPARE_BYTES : 0);
    g_mutex_unlock(&mutex);
}

void ca_large_buffer_grew(void *buffer, size_t bytes) {
    if (bytes < CA_HUGE_PAGE)
        return;
    const size_t into_page = (uintptr_t)buffer % (size_t)getpagesize();
    (void)madvise((char *)buffer - into_page, into_page + bytes, MADV_HUGEPAGE);
    g_mutex_lock(&mutex);
    keep_only(pool.spare - MIN(pool.spare, bytes / GRAIN / 2 * GRAIN));
    g_mutex_unlock(&mutex);
}

void ca_large_blocks_reuse(bool reuses) {
    g_mutex_lock(&mutex);
    pool.reuses = reuses;
    pool.most_used = pool.used;
    keep_only(0);
    g_mutex_unlock(&mutex);
}
