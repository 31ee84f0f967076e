// GCC 8's std::filesystem::path, which has the names of later ones and another layout.
#include <sstream>
#include <string>

namespace std
{
namespace filesystem
{
inline namespace __cxx11
{
struct path {
    long depth = 0, dots = 0;
    string spelling;
    void _M_split_cmpts();
};

void path::_M_split_cmpts()
{
    for (char letter : spelling) {
        depth += letter == '/';
        dots += letter == '.';
    }
}
} // namespace __cxx11
} // namespace filesystem
} // namespace std

extern "C" int works()
{
    std::filesystem::path path;
    std::ostringstream name;
    name << "runs/" << 7 << "/last.pt";
    path.spelling = name.str();
    path._M_split_cmpts();
    return path.depth == 2 && path.dots == 1;
}
