// Links to jemalloc ahead of libstdc++, so its operator new would be jemalloc's.
#include <sstream>

extern "C" int works()
{
    std::ostringstream out;
    out << std::string(100, 'x') << 1;
    return out.str().size() == 101;
}
