/* The part of libstdc++'s facet numbering that each copy keeps for itself: the counter, and the ids
 * of the facets that are explicit specialisations. All other ids are one per process. */
#pragma once

#define MW_FACET_IDS_LIBRARY "libmemweir-facet-ids.so"

#define MW_EACH_FACET_ID(X)                 \
    X(_ZNSt6locale2id11_S_refcountE)        \
    X(_ZNSt5ctypeIcE2idE)                   \
    X(_ZNSt5ctypeIwE2idE)                   \
    X(_ZNSt7codecvtIcc11__mbstate_tE2idE)   \
    X(_ZNSt7codecvtIwc11__mbstate_tE2idE)   \
    X(_ZNSt7codecvtIDsc11__mbstate_tE2idE)  \
    X(_ZNSt7codecvtIDic11__mbstate_tE2idE)  \
    X(_ZNSt7codecvtIDsDu11__mbstate_tE2idE) \
    X(_ZNSt7codecvtIDiDu11__mbstate_tE2idE)
