#include "base/arena.h"

#include "base/large_blocks.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { ALIGNMENT = 64 };

struct ca_owned {
    ca_owned *previous;
    void *resource;
    ca_release release;
};

static atomic_bool is_watched, has_run_out;

void ca_memory_watch(bool watched) {
    is_watched = watched;
    has_run_out = false;
    ca_large_blocks_reuse(watched);
}

ca_status ca_memory_check(ca_error *error) {
    return has_run_out ? ca_fail(error, "out of memory") : CA_OK;
}

ca_status ca_out_of_memory(ca_error *error) {
    has_run_out = is_watched;
    return ca_fail(error, "out of memory");
}

void ca_arena_clear(ca_arena *arena) {
    while (arena->last) {
        ca_owned *owned = arena->last;
        arena->last = owned->previous;
        owned->release(owned->resource);
        free(owned);
    }
}

ca_status ca_arena_own(ca_arena *arena, void *resource, ca_release release) {
    ca_owned *owned = malloc(sizeof *owned);
    if (!owned) {
        release(resource);
        return ca_out_of_memory(arena->error);
    }
    *owned = (ca_owned){arena->last, resource, release};
    arena->last = owned;
    return CA_OK;
}

void ca_arena_move(ca_arena *to, ca_arena *from) {
    ca_owned **first = &from->last;
    while (*first)
        first = &(*first)->previous;
    *first = to->last;
    to->last = from->last;
    from->last = NULL;
}

/* The kernel clears a new page for the thread that first touches it, so threads share those out. */
static void clear(char *memory, size_t bytes) {
    if (bytes < 2UL * CA_HUGE_PAGE) {
        memset(memory, 0, bytes);
        return;
    }
#pragma omp parallel for schedule(dynamic)
    for (size_t at = 0; at < bytes; at += CA_HUGE_PAGE)
        memset(memory + at, 0, bytes - at < CA_HUGE_PAGE ? bytes - at : CA_HUGE_PAGE);
}

/* The address sanitizer guards only what comes from malloc. */
static bool is_large(size_t bytes) {
#ifdef __SANITIZE_ADDRESS__
    (void)bytes;
    return false;
#else
    return bytes >= CA_HUGE_PAGE;
#endif
}

static void *allocate(size_t bytes) {
    void *memory;
    if (is_large(bytes))
        return ca_large_block_new(bytes);
    return posix_memalign(&memory, ALIGNMENT, bytes ? bytes : 1) ? NULL : memory;
}

void *ca_arena_alloc(ca_arena *arena, int64_t count, size_t size, bool zeroed) {
    size_t bytes = 0;
    void *memory = NULL;
    if (count < 0 || __builtin_mul_overflow((size_t)count, size, &bytes) ||
        !(memory = allocate(bytes))) {
        has_run_out = is_watched;
        ca_error_set(arena->error, "out of memory: %.1f GiB more was needed",
                     (double)count * (double)size / (1 << 30));
        return NULL;
    }
    if (zeroed)
        clear(memory, bytes);
    return ca_arena_own(arena, memory, is_large(bytes) ? ca_large_block_free : free) == CA_OK
               ? memory
               : NULL;
}

void *ca_arena_copy(ca_arena *arena, const void *from, int64_t count, size_t size) {
    void *copy = ca_arena_alloc(arena, count, size, false);
    return copy && count ? memcpy(copy, from, (size_t)count * size) : copy;
}

char *ca_arena_printf(ca_arena *arena, const char *format, ...) {
    va_list arguments;
    char *text = NULL;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        ca_out_of_memory(arena->error);
        return NULL;
    }
    return ca_arena_own(arena, text, free) == CA_OK ? text : NULL;
}
