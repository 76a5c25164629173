/* What Cython cannot say. */
#include <stdint.h>

#if defined(__GNUC__)
#define prefetch(address) __builtin_prefetch(address)
#define prefetch_once(address) __builtin_prefetch(address, 0, 0)
#else
#define prefetch_once(address) ((void)0)
#define prefetch(address) ((void)0)
#endif

/* Add a * b to the 128 bits of `high` and `*low`, and give the new high half. */
static inline uint64_t add_product(uint64_t high, uint64_t *low, uint64_t a, uint64_t b) {
#if defined(__SIZEOF_INT128__)
    unsigned __int128 sum = (unsigned __int128)a * b + ((unsigned __int128)high << 64 | *low);
    *low = (uint64_t)sum;
    return (uint64_t)(sum >> 64);
#else
    uint64_t a0 = (uint32_t)a, a1 = a >> 32, b0 = (uint32_t)b, b1 = b >> 32;
    uint64_t middle = a1 * b0 + (a0 * b0 >> 32);
    *low += a * b;
    return high + (*low < a * b) + a1 * b1 + (middle >> 32) + ((a0 * b1 + (uint32_t)middle) >> 32);
#endif
}

/* The place of the lowest bit that is set, if any is. */
static inline int lowest_bit(uint64_t bits) {
#if defined(__GNUC__)
    return __builtin_ctzll(bits | 1ULL << 63);
#else
    int place = 0;
    while (place < 63 && !(bits >> place & 1)) place++;
    return place;
#endif
}

/* A pointer to numbers that no other pointer of the function reaches. */
typedef double *__restrict unshared;

/* A return type that has a function compiled for each vector width, chosen at load time.
   A debug build vectorises nothing, so it needs only one. */
#if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__) \
    && defined(NDEBUG)
#define vectorised __attribute__((target_clones("avx512f", "avx2", "default"))) void
#else
#define vectorised void
#endif
