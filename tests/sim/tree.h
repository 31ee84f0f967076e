/* An intrusive ordered map (a treap), and a best-fit address allocator built on it. */
#ifndef SIM_TREE_H
#define SIM_TREE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Ordered by key, then by tie. No two nodes of a tree are equal in both. */
struct node {
    uint64_t key, tie, priority;
    struct node *left, *right;
};

void tree_insert(struct node **root, struct node *node);
void tree_remove(struct node **root, struct node *node);
/* The last node whose key is at most `key`, and the first whose key is at least `key`. */
struct node *tree_floor(struct node *root, uint64_t key);
struct node *tree_ceiling(struct node *root, uint64_t key);
struct node *tree_find(struct node *root, uint64_t key, uint64_t tie);

/* Free address ranges. With a page size, ranges never merge across a page boundary. */
struct space {
    struct node *by_address, *by_size;
    uint64_t page;
};

/* Returns 0 when nothing fits. */
uint64_t space_take(struct space *space, uint64_t size);
/* Returns true when that emptied the page, which has then left the space. */
bool space_give(struct space *space, uint64_t address, uint64_t size);

/* Zeroed, and never NULL. */
void *new_object(size_t size);

#endif
