/* A hash table of fixed-size records keyed by address. It owns the records, keeps them in place,
 * and never calls malloc. The caller provides the locking. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/compiler.h"

/* The first member of every record. */
struct mw_table_node {
    struct mw_table_node *next;
    uint64_t key;
};

/* Start with record_size set and the rest zero. */
struct mw_table {
    size_t record_size;
    size_t count;
    unsigned bucket_bits;
    struct mw_table_node **buckets;
    struct mw_table_node *spare;
    struct mw_table_slab *slabs;
};

static inline size_t mw_table_bucket(const struct mw_table *table, uint64_t key)
{
    /* Device addresses advance in fixed strides, which one multiplication alone would cluster. */
    key *= UINT64_C(0x9e3779b97f4a7c15);
    return ((key ^ key >> 32) * UINT64_C(0xd6e8feb86659fd93)) >> (64 - table->bucket_bits);
}

static inline void *mw_table_find(const struct mw_table *table, uint64_t key)
{
    struct mw_table_node *node =
        MW_LIKELY(table->count) ? table->buckets[mw_table_bucket(table, key)] : NULL;

    while (MW_LIKELY(node) && MW_UNLIKELY(node->key != key))
        node = node->next;
    return node;
}

/* A zeroed record for a key that is not in the table, or NULL if memory has run out. */
void *mw_table_add(struct mw_table *table, uint64_t key);
void mw_table_remove(struct mw_table *table, void *record);

/* Steps through all records. Start with NULL. */
void *mw_table_next(const struct mw_table *table, const void *record);

/* Drops all records and returns their memory. */
void mw_table_clear(struct mw_table *table);
