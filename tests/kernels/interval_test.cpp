#include <fmt/core.h>

#include <array>
#include <cmath>
#include <cstring>

#include "kernels/interval/half.hpp"
#include "tests/kernels/cases.hpp"
#include "tests/reference/functions.hpp"
#include "tests/support/devices.hpp"

namespace tessera::kernels {
namespace {

using reference::Exact;
using reference::Random;
using reference::uniform;
using X = const Exact&;

struct Function {
  const char* name;
  Probe probe;
  int ulps;  // the most that a bound at a point may lie beyond the tightest one
  Exact (*value)(X, X);
};

// As far out as either precision can tell.
Exact moderate(X a) { return a.apply(mpfr_min, 1e6).apply(mpfr_max, -1e6); }

Exact real_power(X a, X b) {
  if (!(0 < a)) return reference::real_power(a, b);
  return moderate(b * reference::log(a)).apply(mpfr_exp);
}

const std::array<Function, 36> functions{{
    {"add", {Op::add}, 0, [](X a, X b) { return a + b; }},
    {"subtract", {Op::subtract}, 0, [](X a, X b) { return a - b; }},
    {"multiply", {Op::multiply}, 0, [](X a, X b) { return a * b; }},
    {"divide", {Op::add, 0, true}, 0, [](X a, X b) { return a / b; }},
    {"min", {Op::min}, 0, [](X a, X b) { return a.apply(mpfr_min, b); }},
    {"max", {Op::max}, 0, [](X a, X b) { return a.apply(mpfr_max, b); }},
    {"abs", {Op::abs}, 0, [](X a, X) { return a.apply(mpfr_abs); }},
    {"reciprocal", {Op::reciprocal}, 0, [](X a, X) { return 1 / a; }},
    {"square", {Op::square}, 0, [](X a, X) { return a * a; }},
    {"sqrt", {Op::sqrt}, 0, [](X a, X) { return a.apply(mpfr_sqrt); }},
    {"cube", {Op::power, 3}, 4, [](X a, X) { return a * a * a; }},
    {"sixth power", {Op::power, 6}, 4, [](X a, X) { return a.apply(mpfr_pow, 6); }},
    {"power -7", {Op::power, -7}, 8, [](X a, X) { return 1 / a.apply(mpfr_pow, 7); }},
    {"power -2", {Op::power, -2}, 6, [](X a, X) { return 1 / (a * a); }},
    {"power 31", {Op::power, 31}, 4, [](X a, X) { return a.apply(mpfr_pow, 31); }},
    {"real power", {Op::real_power}, 8, real_power},
    {"constant real power", {Op::real_power, 1}, 8, real_power},
    {"atan2", {Op::atan2}, 8, reference::atan2},
    {"sign", {Op::sign}, 0, [](X a, X) { return reference::sign(a); }},
    {"tan", {Op::tan}, 12, [](X a, X) { return a.apply(mpfr_tan); }},
    {"asin", {Op::asin}, 12, [](X a, X) { return a.apply(mpfr_asin); }},
    {"acos", {Op::acos}, 12, [](X a, X) { return a.apply(mpfr_acos); }},
    {"atan", {Op::atan}, 8, [](X a, X) { return a.apply(mpfr_atan); }},
    {"sinh", {Op::sinh}, 6, [](X a, X) { return moderate(a).apply(mpfr_sinh); }},
    {"cosh", {Op::cosh}, 6, [](X a, X) { return moderate(a).apply(mpfr_cosh); }},
    {"exp", {Op::exp}, 4, [](X a, X) { return a.apply(mpfr_min, 1e6).apply(mpfr_exp); }},
    {"log", {Op::log}, 6, [](X a, X) { return reference::log(a); }},
    {"sin", {Op::sin}, 8, [](X a, X) { return a.apply(mpfr_sin); }},
    {"cos", {Op::cos}, 8, [](X a, X) { return a.apply(mpfr_cos); }},
    {"tanh", {Op::tanh}, 10, [](X a, X) { return a.apply(mpfr_tanh); }},
    {"floor", {Op::floor}, 0, [](X a, X) { return a.apply(mpfr_rint_floor); }},
    {"asinh", {Op::asinh}, 16, [](X a, X) { return a.apply(mpfr_asinh); }},
    {"acosh", {Op::acosh}, 16, [](X a, X) { return a.apply(mpfr_acosh); }},
    {"atanh", {Op::atanh}, 16, [](X a, X) { return a.apply(mpfr_atanh) + 0 / (1 - a * a); }},
    {"erf", {Op::erf}, 800, [](X a, X) { return a.apply(mpfr_erf); }},
    {"logistic",
     {Op::logistic},
     8,
     [](X a, X) { return reference::logistic(a.apply(mpfr_max, -1e6)); }},
}};

// Ordinary sizes, every exponent, the formats' extremes, and the hard points of the reductions.
template <class T>
T awkward_number(Random& random) {
  using Limits = std::numeric_limits<T>;
  const T sign = random() % 2 == 0 ? 1 : -1;
  const std::array<T, 6> special{0, 1, 2, Limits::denorm_min(), Limits::min(), Limits::max()};
  const auto near = [&](double x) {
    return static_cast<T>(x * (1 + static_cast<double>(random() % 5) * Limits::epsilon()));
  };
  switch (random() % 8) {
    case 0: return sign * special.at(random() % special.size());
    case 1:
      return sign * static_cast<T>(std::exp2(uniform(random, Limits::min_exponent - Limits::digits,
                                                     Limits::max_exponent - 0.01)));
    case 2: return sign * static_cast<T>(std::exp2(uniform(random, -60, 60)));
    case 3: return sign * near(static_cast<double>(random() % 2000) * M_PI / 4);
    case 4: return sign * near(static_cast<double>(random() % 2400) * M_LN2 / 2);
    case 5: return static_cast<T>(uniform(random, 0.5, 1.5));
    default: return static_cast<T>(uniform(random, -12, 12));
  }
}

template <class T>
Interval<T> awkward_interval(Random& random) {
  const T a = awkward_number<T>(random);
  const T b = random() % 2 == 0 ? awkward_number<T>(random)
                                : a + static_cast<T>(std::exp2(uniform(random, -30, 3)));
  switch (random() % 24) {
    case 0: return empty<T>();
    case 1: return entire<T>();
    case 2: return {a, infinity<T>()};
    case 3: return {-infinity<T>(), a};
    default: return {std::min(a, b), std::max(a, b)};
  }
}

template <class T>
std::vector<Case<T>> awkward_cases(int count, bool points) {
  Random random(count);
  std::vector<Case<T>> cases(count);
  for (Case<T>& one : cases) {
    one.x = points ? point(awkward_number<T>(random)) : awkward_interval<T>(random);
    one.y = points ? point(awkward_number<T>(random)) : awkward_interval<T>(random);
  }
  return cases;
}

// The ends, zero, a multiple of pi / 2, and a point between.
template <class T>
std::vector<Exact> samples(Interval<T> x, Random& random) {
  const double lo = std::max(x.lo, -Format<T>::largest);
  const double hi = std::min(x.hi, Format<T>::largest);
  std::vector<Exact> found{lo, hi};
  const double between = uniform(random, lo / 2, hi / 2) * 2;
  for (const double inside : {0.0, between, std::round(between / M_PI_2) * M_PI_2}) {
    if (lo < inside && inside < hi) found.emplace_back(inside);
  }
  return found;
}

template <class T>
std::string show(const Function& f, const Case<T>& c) {
  return fmt::format("{}([{:a}, {:a}], [{:a}, {:a}]) gave [{:a}, {:a}]", f.name, c.x.lo, c.x.hi,
                     c.y.lo, c.y.hi, c.result.lo, c.result.hi);
}

bool is_binary(const Function& f) { return f.probe.op <= Op::real_power; }

template <class T>
void expect_enclosures(const Function& f) {
  auto cases = awkward_cases<T>(1500, false);
  run({}, f.probe, cases);
  Random random(1);
  for (const Case<T>& c : cases) {
    if (is_empty(c.x) || (is_binary(f) && is_empty(c.y))) {
      ASSERT_TRUE(is_empty(c.result)) << show(f, c);
      continue;
    }
    for (const Exact& x : samples(c.x, random)) {
      for (const Exact& y : is_binary(f) ? samples(c.y, random) : std::vector<Exact>(1)) {
        const Exact value = f.value(x, y);
        ASSERT_TRUE(value.defined() ? c.result.lo <= value && value <= c.result.hi : c.partial == 1)
            << show(f, c);
      }
    }
  }
}

template <class T>
void expect_tight_at_points(const Function& f) {
  auto cases = awkward_cases<T>(6000, true);
  run({}, f.probe, cases);
  for (const Case<T>& c : cases) {
    const Exact value = f.value(c.x.lo, c.y.lo);
    if (!value.defined()) {
      ASSERT_TRUE(is_empty(c.result)) << show(f, c);
      continue;
    }
    ASSERT_TRUE(c.result.lo <= value && value <= c.result.hi) << show(f, c);
    // Far out, sin and cos give [-1, 1], logistic gives 0, and a sum outruns the oracle's digits.
    if (f.ulps > 0 ? std::abs(c.x.lo) > 80
                   : std::abs(std::log2(std::abs(double{c.x.lo} / c.y.lo))) > 1100)
      continue;
    // Powers are stated for moderate exponents and results.
    if (f.probe.op == Op::real_power && std::abs(c.y.lo) > 30) continue;
    if (f.probe.op == Op::power && !(std::abs(std::log2(std::abs(value.rounded()))) < 60)) continue;
    ASSERT_GE(c.result.lo, step(value.template rounded<T>(MPFR_RNDD), f.ulps, -infinity<T>()))
        << show(f, c);
    ASSERT_LE(c.result.hi, step(value.template rounded<T>(MPFR_RNDU), f.ulps, infinity<T>()))
        << show(f, c);
  }
}

TEST(Interval, EnclosesEveryValueAndNotesWhereItIsUndefined) {
  for (const Function& f : functions) {
    expect_enclosures<float>(f);
    expect_enclosures<double>(f);
  }
}

TEST(Interval, IsWithinItsStatedUlpsAtPoints) {
  for (const Function& f : functions) {
    expect_tight_at_points<float>(f);
    expect_tight_at_points<double>(f);
  }
}

template <class T>
void expect_baseline_bits(const Device& device, const Function& f, bool points) {
  auto expected = awkward_cases<T>(20000, points);
  auto cases = expected;
  run({.isa = Isa::baseline}, f.probe, expected);
  run(device, f.probe, cases);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    ASSERT_EQ(bits_of(cases[i].result.lo), bits_of(expected[i].result.lo)) << show(f, cases[i]);
    ASSERT_EQ(bits_of(cases[i].result.hi), bits_of(expected[i].result.hi)) << show(f, cases[i]);
    ASSERT_EQ(cases[i].partial, expected[i].partial) << show(f, cases[i]);
  }
}

using IntervalBits = test::OnEachDevice;

TEST_P(IntervalBits, AreThoseOfThePlainProcessor) {
  for (const Function& f : functions) {
    for (const bool points : {false, true}) {
      expect_baseline_bits<float>(device, f, points);
      expect_baseline_bits<double>(device, f, points);
    }
  }
}

TESSERA_ON_EACH_DEVICE(IntervalBits);

template <class T>
std::pair<T, T> result_of(Probe probe, Interval<T> x, Interval<T> y = {}) {
  std::vector<Case<T>> cases{{x, y}};
  run({}, probe, cases);
  return {cases[0].result.lo, cases[0].result.hi};
}

TEST(ReportedCase, RootOfZeroToOneStartsAtZero) {
  EXPECT_EQ(result_of<double>({Op::sqrt}, {0, 1}), std::pair(0.0, 1.0));
  EXPECT_EQ(result_of<float>({Op::sqrt}, {0, 1}), std::pair(0.0F, 1.0F));
}

TEST(ReportedCase, SineAndCosineOfHugeArgumentsStayWithinOne) {
  const auto [lo, hi] = result_of<double>({Op::power, 30}, {-1e5, 1e5});
  EXPECT_EQ(result_of<double>({Op::cos}, {lo + lo, hi + hi}), std::pair(-1.0, 1.0));
  EXPECT_EQ(result_of<double>({Op::sin}, point(0x1p1000)), std::pair(-1.0, 1.0));
  EXPECT_EQ(result_of<float>({Op::cos}, {0, infinity<float>()}), std::pair(-1.0F, 1.0F));
}

TEST(ReportedCase, CosineOverOneWholePeriodIsTheWholeRange) {
  const Interval<double> turn =
      Interval<double>{2 * M_PI, next_up(2 * M_PI)} * Interval<double>{0.25, 1.25};
  EXPECT_EQ(result_of<double>({Op::cos}, turn), std::pair(-1.0, 1.0));
  EXPECT_EQ(result_of<float>({Op::cos}, narrow<float>(turn)), std::pair(-1.0F, 1.0F));
}

TEST(ReportedCase, AngleAcrossTheNegativeAxisIsTheWholeTurn) {
  const std::pair<double, double> turn = result_of<double>({Op::atan2}, {-2, 0}, {-2, 1});
  EXPECT_LT(turn.first, -M_PI);
  EXPECT_GT(turn.second, M_PI);
  EXPECT_LT(turn.second - turn.first, 2 * M_PI + 1e-14);
}

TEST(ReportedCase, TangentAcrossAPoleIsTheWholeLine) {
  const auto all = infinity<double>();
  EXPECT_EQ(result_of<double>({Op::tan}, {6.638, 8.383}), std::pair(-all, all));
}

TEST(Interval, InHalfPrecisionIsTheNearestThatEncloses) {
  const auto outward = [](float x) {
    const Interval<float> found = half_outward(point(x));
    return std::pair(found.lo, found.hi);
  };
  EXPECT_EQ(outward(0.1F), std::pair(0x1.998p-4F, 0x1.99cp-4F));
  EXPECT_EQ(outward(-2047.5F), std::pair(-2048.0F, -2047.0F));
  EXPECT_EQ(outward(1.5F), std::pair(1.5F, 1.5F));
  EXPECT_EQ(outward(1e-9F), std::pair(0.0F, 0x1p-24F));
  EXPECT_EQ(outward(65505), std::pair(65504.0F, infinity<float>()));
}

TEST(Interval, DivisionByAnIntervalWithZeroIsUnbounded) {
  const Probe divide{Op::add, 0, true};
  const auto all = infinity<double>();
  EXPECT_EQ(result_of<double>(divide, {1, 2}, {0, 4}), std::pair(0.25, all));
  EXPECT_EQ(result_of<double>(divide, {1, 2}, {-4, 0}), std::pair(-all, -0.25));
  EXPECT_EQ(result_of<double>(divide, {1, 2}, {-4, 4}), std::pair(-all, all));
  EXPECT_EQ(result_of<double>(divide, {0, 0}, {-4, 4}), std::pair(0.0, 0.0));
  EXPECT_EQ(result_of<double>({Op::multiply}, {0, 0}, entire<double>()), std::pair(0.0, 0.0));
}

TEST(Interval, QuickTanhIsWithinFourUnits) {
  Random random(3);
  for (int i = 0; i < 20000; ++i) {
    const auto x =
        static_cast<float>(i % 2 == 0 ? uniform(random, 0, 1.5) : uniform(random, 0, 25));
    const Exact value = Exact(x).apply(mpfr_tanh);
    ASSERT_LE(std::abs((value - tanh_nearly(x)).rounded()), 4 * Format<float>::unit) << x;
    ASSERT_LE(std::abs((value - tanh_nearly<double>(x)).rounded()), 4 * Format<double>::unit) << x;
  }
}

}  // namespace
}  // namespace tessera::kernels
