/* Which pages jemalloc has mapped. It answers "ours?" for any address without touching it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns false if there is no memory for the record. */
bool mw_pages_add(const void *start, size_t size);
void mw_pages_remove(const void *start, size_t size);
bool mw_pages_contain(const void *address);

/* No block is larger, unless jemalloc has joined two mappings. */
size_t mw_pages_largest_mapping(void);
