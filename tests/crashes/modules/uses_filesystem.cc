#include <filesystem>

extern "C" int works()
{
    return std::filesystem::path("runs/7/last.pt").filename() == "last.pt";
}
