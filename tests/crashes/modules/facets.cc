// An extension module that uses the other facets: wide, time, money, collation and its own.
#include <iomanip>
#include <iostream>
#include <locale>
#include <regex>
#include <sstream>

namespace
{
struct commas : std::numpunct<char> {
    char do_thousands_sep() const override
    {
        return ',';
    }
    std::string do_grouping() const override
    {
        return "\3";
    }
};
} // namespace

extern "C" int works()
{
    std::wostringstream wide;
    wide << 1.5 << L' ' << true;
    std::tm day = {};
    day.tm_year = 100;
    std::ostringstream out;
    out.imbue(std::locale(out.getloc(), new commas));
    out << 1234567 << ' ' << std::put_time(&day, "%Y") << ' ' << std::put_money(250.0L);
    return wide.str() == L"1.5 1" && out.str() == "1,234,567 2000 250" &&
           std::regex_match("Ab1", std::regex("[[:alpha:]]+\\d", std::regex::collate));
}
