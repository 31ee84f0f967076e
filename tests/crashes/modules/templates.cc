// Templates that hold a string without showing it in their names. Built under either string ABI.
#include <regex>
#include <string>

template <class Number> struct labelled {
    std::string label = "a label too long to be kept in place";
    Number number = 3;

    static labelled &instance()
    {
        static labelled one;
        return one;
    }
};

#ifdef ORDINARY
namespace model
{
struct options {
    std::string name;
} settings;
} // namespace model
#endif

extern "C" int works()
{
#ifdef ORDINARY
    return std::string(model::settings.name.c_str()).size() < 100;
#else
    labelled<int> local;
    return local.number == 3 && labelled<int>::instance().number == 3 &&
           labelled<int>::instance().label == local.label &&
           std::regex_match("layer12.bias", std::regex("[a-z]+[0-9]{2}\\.(weight|bias)"));
#endif
}
