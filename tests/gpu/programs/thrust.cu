// Thrust allocates and frees scratch memory in each algorithm. This links the static runtime.
#include <algorithm>
#include <numeric>
#include <random>
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <vector>

#include "runtime.h"

static __global__ void nothing()
{
}

int main()
{
    nothing<<<1, 1>>>();
    need_runtime(cudaGetLastError());

    std::mt19937 random(1);
    for (int turn = 0; turn < 24; turn++) {
        // The context that Thrust has used so far ends, with whatever was cached in it.
        if (turn == 12)
            OK(cudaDeviceReset());
        std::vector<unsigned> expected((1000 << turn % 3 * 5) + turn), found(expected.size());
        std::generate(expected.begin(), expected.end(), std::ref(random));

        thrust::device_vector<unsigned> numbers(expected.begin(), expected.end());
        thrust::sort(numbers.begin(), numbers.end());
        thrust::inclusive_scan(numbers.begin(), numbers.end(), numbers.begin());
        thrust::copy(numbers.begin(), numbers.end(), found.begin());

        std::sort(expected.begin(), expected.end());
        std::partial_sum(expected.begin(), expected.end(), expected.begin());
        EXPECT(found == expected);
    }
    report_hits();
}
