#include <cmath>

#include "bounds/chain.hpp"
#include "core/digest.hpp"
#include "core/files.hpp"
#include "formats/onnx/read.hpp"
#include "kernels/enclosure/relaxation.hpp"
#include "prove/problem.hpp"
#include "tests/reference/graphs.hpp"
#include "tests/support/boxes.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/thinning.hpp"

namespace tessera::kernels {
namespace {

using reference::Exact;
using reference::Point;
using reference::Random;

constexpr int boxes = 32;

struct Subject {
  std::string name;
  test::DecimalDomain domain;
  std::shared_ptr<const Enclosure> function;
  Enclosure::Request request;
  std::function<Point(const Point&)> values;
};

std::vector<Subject> formulas() {
  const test::Scratch scratch;
  Random random(11);
  std::vector<Subject> subjects;
  for (int trial = 0; trial < 400; ++trial) {
    const int variables = 1 + trial % 4;
    const test::DecimalDomain domain(random, variables);
    const auto f = reference::random_expression(random, variables, 1 + trial % 5);
    const auto problem =
        prove::load_problem(scratch.write("f.mbx", domain.minibex(f.text + " in [0, 1];")), "", {});
    subjects.push_back({f.text, domain, problem.function, problem.request(),
                        [f](const Point& x) { return Point{f.value(x)}; }});
  }
  return subjects;
}

std::vector<Subject> networks() {
  using enum tessera::Activation;
  const std::vector<std::pair<std::vector<int>, std::vector<tessera::Activation>>> shapes{
      {{6, 30, 1}, {tanh, logistic}},
      {{1, 1, 1}, {tanh, identity}},
      {{3, 7, 1}, {logistic, identity}},
      {{7, 5, 1}, {tanh, relu}},
      {{2, 3}, {identity}},
      {{4, 9, 3}, {relu, identity}},
      {{5, 13, 6, 11, 2}, {relu, relu, relu, identity}},
      {{2, 5, 5, 5, 5, 2}, {tanh, logistic, identity, relu, tanh}},
      {{3, 20, 17, 20, 9, 20, 3}, {relu, relu, relu, relu, relu, softmax}},
      {{9, 6, 1}, {tanh, identity}},
      {{32, 4, 5, 1}, {logistic, relu, identity}},
      {{2, 70, 35, 1}, {relu, tanh, identity}},
      {{8, 6, 5, 2}, {relu, relu, identity}}};
  Random random(12);
  std::vector<Subject> subjects;
  for (const auto& [widths, activations] : shapes) {
    const Network network = reference::random_network(random, widths, activations);
    const test::DecimalDomain domain(random, widths.front());
    Enclosure::Request request;
    for (int output = 0; output < widths.back(); ++output) request.outputs.push_back({output});
    if (widths.back() > 1) request.outputs.push_back({1, 0});
    for (const auto& [lo, hi] : domain.ends)
      request.domain.push_back({"", enclose_decimal(lo), enclose_decimal(hi)});
    subjects.push_back({testing::PrintToString(widths), domain, enclose(network.graph()), request,
                        [network](const Point& x) {
                          Point y = reference::evaluate(network, x, false);
                          if (y.size() > 1) y.push_back(y[1] - y[0]);
                          return y;
                        }});
  }
  return subjects;
}

// Each has its link applied, so that its outputs are those of its file.
std::vector<Subject> graphs() {
  const test::Scratch scratch;
  Random random(16);
  std::vector<Subject> subjects;
  for (int number = 0; number < 240; number += 2) {
    const reference::RandomGraph made = reference::random_graph(number);
    const Graph read = read_onnx(scratch.write("net.onnx", made.bytes)).graph;
    const Graph linked = with_link_applied(read);
    const test::DecimalDomain domain(random, read.inputs());
    Enclosure::Request request;
    for (int output = 0; output < read.outputs(); ++output) request.outputs.push_back({output});
    for (const auto& [lo, hi] : domain.ends)
      request.domain.push_back({"", enclose_decimal(lo), enclose_decimal(hi)});
    // Chains have kernels of their own, which the networks above are for.
    if (!Chain::of(linked))
      subjects.push_back({fmt::format("graph {}", number), domain, enclose(linked), request,
                          [trace = made.trace](const Point& x) { return trace(x).back(); }});
  }
  return subjects;
}

// One hidden layer of tanh and one output, to the second order.
std::vector<Subject> curved_networks() {
  Random random(14);
  std::vector<Subject> subjects;
  for (int trial = 0; trial < 48; ++trial) {
    const int variables = 1 + trial % 8;
    const Network network = reference::random_network(
        random, {variables, 1 + trial * 7 % 31, 1},
        {trial % 3 == 0 ? tessera::Activation::logistic : tessera::Activation::tanh,
         tessera::Activation::identity});
    const test::DecimalDomain domain(random, variables);
    Enclosure::Request request{{}, {{.curving = Curving{}}}};
    for (const auto& [lo, hi] : domain.ends)
      request.domain.push_back({"", enclose_decimal(lo), enclose_decimal(hi)});
    subjects.push_back(
        {fmt::format("curved {}", trial), domain, enclose(network.graph()), request,
         [network](const Point& x) { return reference::evaluate(network, x, false); }});
  }
  return subjects;
}

// From the whole domain down to the smallest cells that `T` has.
template <class T>
std::vector<std::vector<std::uint64_t>> random_cells(std::size_t variables) {
  Random random(variables);
  std::vector<std::vector<std::uint64_t>> cells(boxes, std::vector<std::uint64_t>(variables));
  for (int box = 0; box < boxes; ++box) {
    for (std::uint64_t& code : cells[box]) {
      const int halvings = std::min(
          box < 24 ? box / 2 + static_cast<int>(random() % 2) : (box - 21) * 5, max_halvings<T>);
      code = (2 * (random() % (std::uint64_t{1} << halvings)) + 1) << (cell_bits - 1 - halvings);
    }
  }
  return cells;
}

template <class T>
std::vector<T> bound(const Device& device, const Subject& subject) {
  const auto kernel = subject.function->template kernel<T>(device, subject.request);
  const EnclosureShape shape = kernel->shape();
  std::vector<Code<T>> codes;
  const auto cells = random_cells<T>(shape.variables);
  for (int i = 0; i < shape.variables; ++i) {
    for (const auto& cell : cells) codes.push_back(narrow_code<T>(cell[i]));
  }
  const Buffer on_device(device, codes);
  const Buffer bounds(device, std::vector<T>(shape.bound_rows() * boxes, NAN));
  const Buffer scratch(device, std::vector<T>(shape.scratch_rows * boxes, NAN));
  const Buffer count(device, std::vector{boxes});
  kernel->bound({on_device.data(), bounds.data(), scratch.data(), count.data(), boxes});
  return device.download(bounds.view());
}

template <class T>
Exact affine_at(Reals<T> rows, const std::vector<double>& t) {
  Exact affine = rows[Row::centre];
  for (int i = 0; i < static_cast<int>(t.size()); ++i)
    affine = affine + Exact(rows[Row::slopes + i]) * t[i];
  return affine;
}

template <class T>
void expect_value_within(Reals<T> rows, const Exact& value, const std::vector<double>& t) {
  if (!value.defined()) {
    ASSERT_EQ(rows[Row::partial], 1);
    return;
  }
  ASSERT_TRUE(rows[Row::lo] <= value + test::oracle_error() &&
              value - test::oracle_error() <= rows[Row::hi])
      << value.rounded() << " is outside [" << rows[Row::lo] << ", " << rows[Row::hi] << "]";
  const Exact affine = affine_at(rows, t);
  ASSERT_TRUE((value - affine).apply(mpfr_abs) <= rows[Row::remainder] + test::oracle_error())
      << value.rounded() << " is more than " << rows[Row::remainder] << " from "
      << affine.rounded();
}

template <class T>
void expect_sound(const Subject& subject) {
  const std::size_t variables = subject.domain.ends.size();
  const auto cells = random_cells<T>(variables);
  std::vector<T> bounds = bound<T>({}, subject);
  Random random(13);
  for (int sample = 0; sample < 4 * boxes && !testing::Test::HasFailure(); ++sample) {
    const int box = sample % boxes;
    SCOPED_TRACE(fmt::format("{}, box {}, {} bytes", subject.name, box, sizeof(T)));
    const auto t = test::random_offsets(random, variables);
    Reals<T> rows{bounds.data() + box, boxes};
    for (const Exact& value : subject.values(subject.domain.at(cells[box], t))) {
      expect_value_within<T>(rows, value, t);
      rows = rows.from(rows_per_value(static_cast<int>(variables)));
    }
  }
}

void expect_all_sound(std::vector<Subject> subjects) {
  for (Subject& subject : subjects) {
    for (const bool linear : {true, false}) {
      subject.request.method = {linear};
      expect_sound<float>(subject);
      expect_sound<double>(subject);
      subject.request.method.half = true;
      expect_sound<float>(subject);
    }
  }
}

TEST(Enclosure, OfAFormulaHoldsEveryValueInItsIntervalAndItsPlane) { expect_all_sound(formulas()); }

TEST(Enclosure, OfANetworkHoldsEveryValueInItsIntervalAndItsPlane) { expect_all_sound(networks()); }

TEST(Enclosure, OfAGraphHoldsEveryValueInItsIntervalAndItsPlane) {
  for (Subject& subject : graphs()) {
    expect_sound<double>(subject);
    subject.request.method.linear = subject.name.size() % 2 == 1;
    expect_sound<float>(subject);
  }
}

TEST(Enclosure, OfTheSecondOrderHoldsEveryValueInItsIntervalAndItsPlane) {
  for (const Subject& subject : curved_networks()) {
    expect_sound<float>(subject);
    expect_sound<double>(subject);
  }
}

// The level is each point's own value in turn, so the point must lie between the two affine bounds,
// and no other may lie beyond them on the wrong side.
template <class T>
int count_tighter_at_levels(Subject subject) {
  const std::size_t variables = subject.domain.ends.size();
  const auto cells = random_cells<T>(variables);
  const std::vector<T> plain = bound<T>({}, subject);
  Random random(15);
  int tighter = 0;
  for (int sample = 0; sample < 4 * boxes && !testing::Test::HasFailure(); ++sample) {
    const int box = sample % boxes;
    SCOPED_TRACE(fmt::format("{}, box {}, {} bytes", subject.name, box, sizeof(T)));
    const auto t = test::random_offsets(random, variables);
    const Exact level = subject.values(subject.domain.at(cells[box], t))[0];
    subject.request.outputs[0].curving =
        Curving{Enclosed{next_down(level.rounded()), next_up(level.rounded())}};
    std::vector<T> bounds = bound<T>({}, subject);
    expect_value_within<T>({bounds.data() + box, boxes}, level, t);
    const Reals<T> rows{bounds.data() + box, boxes};
    const auto other = test::random_offsets(random, variables);
    const Exact above = affine_at(rows, other) - level;
    if (level <= subject.values(subject.domain.at(cells[box], other))[0]) {
      EXPECT_TRUE(Exact(-rows[Row::remainder]) <= above + test::oracle_error());
    } else {
      EXPECT_TRUE(above - test::oracle_error() <= Exact(rows[Row::remainder]));
    }
    tighter += bounds[Row::remainder * boxes + box] < plain[Row::remainder * boxes + box] ? 1 : 0;
  }
  return tighter;
}

TEST(Enclosure, AboutALevelHoldsEveryPointOfThatLevel) {
  int tighter = 0;
  for (const Subject& subject : curved_networks())
    tighter += count_tighter_at_levels<float>(subject) + count_tighter_at_levels<double>(subject);
  EXPECT_GT(tighter, 2000);
}

template <class T>
void expect_close_parabolas() {
  for (int centre = -120; centre <= 120; ++centre) {
    for (int width = 1; width <= 80; ++width) {
      const auto c = static_cast<T>(centre / 11.0), rho = static_cast<T>(width / 20.0);
      const Parabola<T> f = fit_tanh(c, rho);
      for (int place = -20; place <= 20; ++place) {
        const long double d = rho * (place / 20.0L);
        ASSERT_LE(std::abs(std::tanh(c + d) - (f.line.value + (f.line.slope + f.curve * d) * d)),
                  f.line.remainder)
            << c << " +- " << rho;
      }
    }
  }
  // The best parabola on [-1, 1] is 0.048 away.
  EXPECT_LT(fit_tanh<T>(0, 1).line.remainder, 0.07);
}

TEST(Enclosure, OfTanhByAParabolaHoldsAtAnyWidth) {
  expect_close_parabolas<float>();
  expect_close_parabolas<double>();
}

TEST(Enclosure, OfANetworkThatOverflowsIsTheWholeLine) {
  const Layer huge{1, 1, {1e30}, {0}, tessera::Activation::relu};
  const Subject subject{"", networks()[1].domain, enclose(Network{{huge, huge, huge}}.graph()),
                        networks()[1].request, nullptr};
  const auto bounds = bound<float>({}, subject);
  EXPECT_EQ(bounds[std::size_t{Row::lo} * boxes], -infinity<float>());
  EXPECT_EQ(bounds[std::size_t{Row::hi} * boxes], infinity<float>());
}

TEST(Enclosure, LeavesUnevaluatedAConstraintThatHolds) {
  const auto problem = prove::load_problem("", "0:1", {{"x^2 <= 2 and sin(x) <= 0.5"}});
  const auto kernel = problem.function->kernel<double>({}, problem.request());
  const std::vector<Code<double>> cells(boxes, whole_side);
  const std::vector<Code<double>> held(boxes, held_bit(0));
  std::vector<double> bounds(std::size_t{boxes} * kernel->shape().bound_rows(), -7);
  std::vector<double> scratch(std::size_t{boxes} * kernel->shape().scratch_rows);
  kernel->bound({cells.data(), bounds.data(), scratch.data(), &boxes, boxes, held.data()});
  const Reals<double> rows{bounds.data(), boxes};
  EXPECT_EQ(rows[Row::hi], -7);
  EXPECT_NEAR(rows[rows_per_value(1) + Row::hi], std::sin(1), 1e-9);
}

using EnclosureBits = test::OnEachDevice;

TEST_P(EnclosureBits, AreThoseOfThePlainProcessor) {
  const Device plain{.isa = Isa::baseline};
  std::vector<Subject> levelled = curved_networks();
  for (Subject& subject : levelled) subject.request.outputs[0].curving = Curving{point(0.1)};
  for (const auto& subjects : {formulas(), networks(), curved_networks(), levelled}) {
    for (const Subject& subject : subjects) {
      ASSERT_EQ(bound<float>(device, subject), bound<float>(plain, subject)) << subject.name;
      ASSERT_EQ(bound<double>(device, subject), bound<double>(plain, subject)) << subject.name;
      Subject half = subject;
      half.request.method.half = true;
      ASSERT_EQ(bound<float>(device, half), bound<float>(plain, half)) << subject.name;
    }
  }
}

TEST_P(EnclosureBits, OfAGraphAreThoseOfThePlainProcessor) {
  const Device plain{.isa = Isa::baseline};
  const std::vector<Subject> subjects = graphs();
  for (std::size_t k = 0; k < subjects.size(); k += test::thinning()) {
    const Subject& subject = subjects[k];
    ASSERT_EQ(bound<float>(device, subject), bound<float>(plain, subject)) << subject.name;
    ASSERT_EQ(bound<double>(device, subject), bound<double>(plain, subject)) << subject.name;
  }
}

TESSERA_ON_EACH_DEVICE(EnclosureBits);

TEST(CompiledFormula, HasTheInterpretersBitsOnTheGpu) {
  if (scan_gpus().visible.empty()) GTEST_SKIP() << scan_gpus().why_none;
  const test::Scratch caches;
  setenv("XDG_CACHE_HOME", caches.folder().c_str(), 1);
  const Device gpu{.gpu = Gpu::open(0)};
  std::vector<Subject> subjects = formulas();
  for (std::size_t k = 3; k < subjects.size(); k += 25) {
    Subject& subject = subjects[k];
    subject.request.method.half = k % 100 == 3;
    subject.request.compile = Compile::at_once;
    ASSERT_EQ(bound<float>(gpu, subject), bound<float>({}, subject)) << subject.name;
    if (subject.request.method.half) continue;
    ASSERT_EQ(bound<double>(gpu, subject), bound<double>({}, subject)) << subject.name;
  }
  EXPECT_FALSE(test::fs::is_empty(caches.folder()));
}

TEST(CompiledFormula, IsCompiledAgainIfTheCachedOneFailsToLoad) {
  if (scan_gpus().visible.empty()) GTEST_SKIP() << scan_gpus().why_none;
  const test::Scratch caches;
  setenv("XDG_CACHE_HOME", caches.folder().c_str(), 1);
  const Device gpu{.gpu = Gpu::open(0)};
  Subject subject = formulas().at(3);
  subject.request.compile = Compile::at_once;
  const auto expected = bound<double>(gpu, subject);
  const test::fs::path cached = test::fs::directory_iterator(caches / "tessera")->path();
  const std::string image = "whole, but for no driver";
  for (const Compile when : {Compile::if_long, Compile::at_once}) {
    std::ofstream(cached) << Digest().add(image).hex() << image;
    subject.request.compile = when;
    EXPECT_EQ(bound<double>(gpu, subject), expected);
    EXPECT_THAT(read_file(cached), testing::Not(testing::HasSubstr(image)));
  }
}

}  // namespace
}  // namespace tessera::kernels
