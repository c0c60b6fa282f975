// The bare-interval cases of the Interval Test Framework for IEEE 1788, for each operation offered.
#include <fmt/core.h>

#include <map>

#include "core/files.hpp"
#include "ir/domain.hpp"
#include "tests/kernels/cases.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::kernels {
namespace {

// Each with the ulps that it may lie beyond the tightest interval.
const std::map<std::string, std::pair<Probe, int>> offered{
    {"add", {{Op::add}, 0}},      {"sub", {{Op::subtract}, 0}},
    {"mul", {{Op::multiply}, 0}}, {"div", {{Op::add, 0, true}, 0}},
    {"neg", {{Op::negate}, 0}},   {"recip", {{Op::reciprocal}, 0}},
    {"sqr", {{Op::square}, 0}},   {"sqrt", {{Op::sqrt}, 0}},
    {"abs", {{Op::abs}, 0}},      {"min", {{Op::min}, 0}},
    {"max", {{Op::max}, 0}},      {"sign", {{Op::sign}, 0}},
    {"pown", {{Op::power}, 8}},   {"pow", {{Op::real_power}, 8}},
    {"exp", {{Op::exp}, 8}},      {"log", {{Op::log}, 8}},
    {"sin", {{Op::sin}, 8}},      {"cos", {{Op::cos}, 8}},
    {"tan", {{Op::tan}, 8}},      {"asin", {{Op::asin}, 8}},
    {"acos", {{Op::acos}, 8}},    {"atan", {{Op::atan}, 8}},
    {"atan2", {{Op::atan2}, 8}},  {"sinh", {{Op::sinh}, 8}},
    {"cosh", {{Op::cosh}, 8}},    {"tanh", {{Op::tanh}, 8}},
    {"floor", {{Op::floor}, 0}},  {"asinh", {{Op::asinh}, 8}},
    {"ceil", {{Op::floor}, 0}},   {"acosh", {{Op::acosh}, 8}},
    {"atanh", {{Op::atanh}, 8}}};

// The cases were computed from the doubles nearest to their decimals.
std::vector<Interval<double>> intervals_in(const std::string& line) {
  std::vector<Interval<double>> found;
  for (std::size_t at = line.find('['); at != std::string::npos; at = line.find('[', at + 1)) {
    const auto ends = split(line.substr(at + 1, line.find(']', at) - at - 1), ',');
    found.push_back(ends[0] == "empty" ? empty<double>()
                    : ends[0] == "entire"
                        ? entire<double>()
                        : Interval<double>{std::strtod(ends.front().c_str(), nullptr),
                                           std::strtod(ends.back().c_str(), nullptr)});
  }
  return found;
}

using Itf1788 = test::OnEachDevice;

TEST_P(Itf1788, CasesAreEnclosedAndTight) {
  if (test::public_file("").empty()) GTEST_SKIP() << "TESSERA_TEST_DATA is not set";
  int count = 0;
  for (const char* file : {"itf1788/libieeep1788_elem.itl", "itf1788/atan2.itl"}) {
    for (const std::string& line : split(read_file(test::public_file(file)), '\n')) {
      const auto operation = offered.find(line.substr(0, line.find(' ')));
      if (operation == offered.end() || line.find("]_") != std::string::npos ||
          line.find("[nai]") != std::string::npos)
        continue;
      Probe probe = operation->second.first;
      if (probe.op == Op::power) probe.exponent = std::stoi(line.substr(line.find(']') + 1));
      auto given = intervals_in(line);
      // A formula has ceil(x) as -floor(-x).
      if (operation->first == "ceil") given = {-given[0], -given[1]};
      std::vector<Case<double>> cases{{given.front(), given[given.size() - 2]}};
      run(device, probe, cases);
      const Interval<double> got = cases[0].result;
      const Interval<double> wanted = given.back();
      const int ulps = operation->second.second;
      const auto far = infinity<double>();
      EXPECT_TRUE(is_empty(wanted)
                      ? is_empty(got)
                      : got.lo <= wanted.lo && got.lo >= step(wanted.lo, ulps, -far) &&
                            got.hi >= wanted.hi && got.hi <= step(wanted.hi, ulps, far))
          << line << fmt::format(" gave [{:a}, {:a}]", got.lo, got.hi);
      ++count;
    }
  }
  EXPECT_EQ(count, 2623);
}

TESSERA_ON_EACH_DEVICE(Itf1788);

}  // namespace
}  // namespace tessera::kernels
