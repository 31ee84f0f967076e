#include "tree.h"

#include <stdio.h>
#include <stdlib.h>

void *new_object(size_t size)
{
    void *object = calloc(1, size);
    if (!object) {
        fputs("simgpu: the host is out of memory\n", stderr);
        abort();
    }
    return object;
}

static bool precedes(const struct node *a, const struct node *b)
{
    return a->key != b->key ? a->key < b->key : a->tie < b->tie;
}

static uint64_t next_priority(void)
{
    static uint64_t state = 0x9e3779b97f4a7c15;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

void tree_insert(struct node **root, struct node *node)
{
    node->priority = next_priority();
    while (*root && (*root)->priority > node->priority)
        root = precedes(node, *root) ? &(*root)->left : &(*root)->right;

    struct node **low = &node->left;
    struct node **high = &node->right;
    for (struct node *rest = *root; rest;) {
        if (precedes(rest, node)) {
            *low = rest;
            low = &rest->right;
            rest = *low;
        } else {
            *high = rest;
            high = &rest->left;
            rest = *high;
        }
    }
    *low = *high = NULL;
    *root = node;
}

void tree_remove(struct node **root, struct node *node)
{
    while (*root != node)
        root = precedes(node, *root) ? &(*root)->left : &(*root)->right;

    struct node *low = node->left;
    struct node *high = node->right;
    while (low && high) {
        if (low->priority > high->priority) {
            *root = low;
            root = &low->right;
            low = *root;
        } else {
            *root = high;
            root = &high->left;
            high = *root;
        }
    }
    *root = low ? low : high;
}

struct node *tree_floor(struct node *root, uint64_t key)
{
    struct node *best = NULL;
    for (; root; root = root->key <= key ? root->right : root->left)
        if (root->key <= key)
            best = root;
    return best;
}

struct node *tree_ceiling(struct node *root, uint64_t key)
{
    struct node *best = NULL;
    for (; root; root = root->key >= key ? root->left : root->right)
        if (root->key >= key)
            best = root;
    return best;
}

struct node *tree_find(struct node *root, uint64_t key, uint64_t tie)
{
    const struct node wanted = {.key = key, .tie = tie};
    while (root && (root->key != key || root->tie != tie))
        root = precedes(&wanted, root) ? root->left : root->right;
    return root;
}

struct extent {
    struct node address; /* key: address */
    struct node size;    /* key: size, tie: address */
};

static void extent_add(struct space *space, uint64_t address, uint64_t size)
{
    struct extent *extent = new_object(sizeof *extent);
    extent->address.key = extent->size.tie = address;
    extent->size.key = size;
    tree_insert(&space->by_address, &extent->address);
    tree_insert(&space->by_size, &extent->size);
}

static void extent_drop(struct space *space, struct extent *extent)
{
    tree_remove(&space->by_address, &extent->address);
    tree_remove(&space->by_size, &extent->size);
    free(extent);
}

uint64_t space_take(struct space *space, uint64_t size)
{
    struct node *fit = tree_ceiling(space->by_size, size);
    if (!fit)
        return 0;
    uint64_t address = fit->tie;
    uint64_t rest = fit->key - size;
    extent_drop(space, (struct extent *)((char *)fit - offsetof(struct extent, size)));
    if (rest)
        extent_add(space, address + size, rest);
    return address;
}

static bool merges_at(const struct space *space, uint64_t address)
{
    return !space->page || address % space->page;
}

bool space_give(struct space *space, uint64_t address, uint64_t size)
{
    struct extent *after = (struct extent *)tree_find(space->by_address, address + size, 0);
    if (after && merges_at(space, address + size)) {
        size += after->size.key;
        extent_drop(space, after);
    }
    struct extent *before = (struct extent *)tree_floor(space->by_address, address);
    if (before && before->address.key + before->size.key == address && merges_at(space, address)) {
        address = before->address.key;
        size += before->size.key;
        extent_drop(space, before);
    }
    if (size == space->page)
        return true;
    extent_add(space, address, size);
    return false;
}
