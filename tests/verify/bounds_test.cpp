// The bounds, values and gradients that verification rests on, over random graphs of all operators.
#include <fmt/core.h>

#include "bounds/beta_crown.hpp"
#include "bounds/evaluator.hpp"
#include "formats/onnx/read.hpp"
#include "prove/verify/planes.hpp"
#include "tests/reference/graphs.hpp"
#include "tests/support/boxes.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/thinning.hpp"

namespace tessera::prove::verify {
namespace {

using kernels::graph::PlaneWord;
using reference::Exact;

constexpr int graphs = 480, inputs = reference::RandomGraph::inputs,
              outputs = reference::RandomGraph::outputs;
constexpr int box_count = 21, plane_words = PlaneWord::slopes + 2 * inputs;

// A graph with its link applied, both signs of every output, and boxes of all sizes.
struct Trial {
  explicit Trial(int number) : made(reference::random_graph(number)), random(number) {
    const test::Scratch scratch;
    query.graph =
        simplified(with_link_applied(read_onnx(scratch.write("net.onnx", made.bytes)).graph));
    Case& only = query.cases.emplace_back(
        Case{std::vector(inputs, Side{{-9, 9}, {-9, 9}}), {{2 * outputs + 1}}});
    for (int target = 0; target < 2 * outputs; ++target)
      only.clauses.push_back({target + 2, 0, target});
    for (int box = 0; box < box_count; ++box) {
      words.insert(words.end(), BoxWord::ends, 0);
      for (int i = 0; i < inputs; ++i) {
        const double centre = reference::uniform(random, -2, 2),
                     radius = box == 0
                                  ? 0
                                  : std::ldexp(reference::uniform(random, 1, 2), 2 - box * box / 8);
        append_ends(std::array{Enclosed{centre - radius, centre + radius}}, words);
      }
    }
  }

  // Without `variables`, it is bounded as a graph with many inputs is.
  [[nodiscard]] std::vector<double> planes(const kernels::Device& device, std::size_t at_once,
                                           int variables) const {
    const Crown crown(
        std::make_shared<const DeviceGraph>(device, query.graph, DeviceGraph::Use::bounds),
        Crown::Slopes::adaptive, variables);
    Planes found(crown);
    std::vector<double> all;
    for (std::size_t first = 0; first < box_count; first += at_once) {
      const Boxes part = Boxes(words, inputs).part(first, at_once);
      found.find(query, part, nullptr);
      all.insert(all.end(), found.of_box(0),
                 found.of_box(0) + part.size() * 2 * outputs * plane_words);
    }
    return all;
  }

  // The outputs at the boxes' lower corners, and then the gradients of their sum.
  [[nodiscard]] std::array<std::vector<double>, 2> values(const kernels::Device& device,
                                                          double shift = 0) const {
    const int columns = kernels::padded_columns(box_count);
    std::vector<double> points(std::size_t{inputs} * columns);
    for (int at = 0; at < inputs * box_count; ++at)
      points[at / box_count * columns + at % box_count] =
          Boxes(words, inputs)[at % box_count].side(at / box_count).lo +
          (at < box_count ? shift : 0);
    Evaluator evaluator(
        std::make_shared<const DeviceGraph>(device, query.graph, DeviceGraph::Use::gradients));
    std::array<std::vector<double>, 2> found;
    evaluator.evaluate(points, box_count, found[0], true);
    evaluator.gradients(std::vector<double>(found[0].size(), 1), found[1]);
    for (std::vector<double>& own : found)
      std::ranges::replace_if(
          own, [](double x) { return std::isnan(x); }, 12345.0);
    return found;
  }

  // For each level of a tree that splits neurons, the bounds on one target over its subproblems.
  [[nodiscard]] std::vector<std::vector<double>> split_bounds(const kernels::Device& device,
                                                              int place, int target) const {
    constexpr int levels = 5;
    RelaxedGraph relaxed(std::make_shared<const DeviceGraph>(kernels::Device{}, query.graph,
                                                             DeviceGraph::Use::bounds));
    const Box box = Boxes(words, inputs)[place];
    relaxed.begin(std::array{box.side(0), box.side(1), box.side(2)});
    const Graph::Id last = relaxed.last();
    relaxed.relax_up_to(last);
    if (!relaxed.is_bounded()) return {};
    DeviceLayers layers(
        std::make_shared<const DeviceGraph>(device, query.graph, DeviceGraph::Use::gradients));
    layers.update(relaxed, last);
    BetaCrown crown(layers);
    const std::size_t pitch = 1 + relaxed.units(last);
    std::vector<BetaCrown::Unit> records(pitch);
    std::vector<kernels::dual::Column> columns(1);
    std::vector<std::vector<double>> bounds(levels);
    for (std::vector<double>& level : bounds) {
      const std::vector results =
          crown.bound({last, 6, true, 1, records, pitch, columns,
                       std::vector(columns.size(), relaxed.constraint(last, target, 0))},
                      nullptr);
      std::vector<int> all;
      columns.clear();
      for (const kernels::dual::Result& result : results) {
        const int record = all.emplace_back(static_cast<int>(level.size()));
        level.push_back(result.bound);
        columns.push_back({record, result.score > 0 ? result.unit : -1, 0});
        if (result.score > 0) columns.push_back({record, result.unit, 1});
      }
      records.resize(all.size() * pitch);
      crown.save(all, records);
    }
    return bounds;
  }

  reference::RandomGraph made;
  reference::Random random;
  Query query;
  Words words;
};

reference::Point point_in(Box box, reference::Random& random) {
  const std::vector<double> offsets = test::random_offsets(random, inputs);
  reference::Point x;
  for (int i = 0; i < inputs; ++i) {
    const Enclosed side = box.side(i);
    x.push_back(
        (Exact(side.lo) * (1 - Exact(offsets[i])) + Exact(side.hi) * (1 + Exact(offsets[i]))) / 2);
  }
  return x;
}

// Returns how many of the planes are finite.
int expect_planes_below(Trial& trial, const std::vector<double>& planes) {
  int finite = 0;
  for (int place = 0; place < box_count; ++place) {
    const Box box = Boxes(trial.words, inputs)[place];
    const reference::Point x = point_in(box, trial.random);
    reference::Point t;
    for (int i = 0; i < inputs; ++i) {
      const Enclosed side = box.side(i);
      const double centre = midpoint(side), radius = radius_about(side, centre);
      t.push_back(radius == 0 ? 0 : (x[i] - centre) / radius);
    }
    const reference::Point y = trial.made.trace(x).back();
    for (int target = 0; target < 2 * std::ssize(y); ++target) {
      const double* plane = &planes[std::size_t{plane_words} * (place * 2 * outputs + target)];
      const Exact value =
          (target % 2 == 0 ? y[target / 2] : 0 - y[target / 2]) + test::oracle_error();
      Exact below = plane[PlaneWord::constant];
      for (int i = 0; i < inputs; ++i) below = below + plane[PlaneWord::slopes + i] * t[i];
      EXPECT_TRUE(plane[PlaneWord::least] <= value && below <= value)
          << "box " << place << ", target " << target << ": " << value.rounded() << " is under "
          << plane[PlaneWord::least] << " or " << below.rounded();
      finite += std::isfinite(plane[PlaneWord::constant]) ? 1 : 0;
    }
  }
  return finite;
}

TEST(RandomGraphs, HaveEveryOperator) {
  std::set<std::string> seen;
  for (int number = 0; number < graphs; ++number)
    seen.merge(reference::random_graph(number).operators);
  EXPECT_THAT(seen, testing::UnorderedElementsAreArray(onnx_operators()));
}

TEST(RandomGraphs, HaveNoValueUnderTheirPlanes) {
  int finite = 0;
  for (int number = 0; number < graphs && !HasFailure(); ++number) {
    SCOPED_TRACE(fmt::format("graph {}", number));
    Trial trial(number);
    for (const int variables : {inputs, 1000})
      finite += expect_planes_below(trial, trial.planes({}, 8, variables));
  }
  EXPECT_GT(finite, graphs * 2 * box_count * 2 * outputs * 3 / 4);
}

TEST(RandomGraphs, HaveTheirValuesWithinTheIntervalsAtAPointAndNearTheRoundedOnes) {
  int compared = 0;
  for (int number = 0; number < graphs && !HasFailure(); ++number) {
    SCOPED_TRACE(fmt::format("graph {}", number));
    const Trial trial(number);
    const Box box = Boxes(trial.words, inputs)[0];
    const std::vector x{box.side(0).lo, box.side(1).lo, box.side(2).lo};
    const std::vector<reference::Point> trace = trial.made.trace({x.begin(), x.end()});
    const reference::Point& y = trace.back();
    const Constants bounds = evaluate(trial.query.graph, Constants(x));
    if (y.empty() || (number % 3 == 2 && !bounds.is_finite())) continue;
    const std::vector<double> rounded = trial.values({})[0];
    // Rounding errors grow with the values on the way, such as the logits of a softmax.
    double tolerance = 0;
    for (const reference::Point& values : trace) {
      for (const Exact& value : values)
        tolerance = std::max(tolerance, 1e-11 * (1 + std::abs(value.rounded())));
    }
    for (int j = 0; j < outputs; ++j, ++compared) {
      EXPECT_TRUE(bounds[j].lo <= y[j] + test::oracle_error() &&
                  y[j] - test::oracle_error() <= bounds[j].hi);
      if (number % 3 == 2) continue;
      EXPECT_LT(bounds[j].hi - bounds[j].lo, tolerance);
      EXPECT_NEAR(rounded[std::size_t{1} * j * kernels::padded_columns(box_count)], y[j].rounded(),
                  tolerance);
    }
  }
  EXPECT_GT(compared, graphs * outputs * 3 / 4);
}

// Each point lies in some subproblem of every level.
TEST(RandomGraphs, HaveNoValueUnderAllTheBoundsOfTheirSplitNeurons) {
  int splits = 0;
  for (int number = 0; number < graphs && !HasFailure(); ++number) {
    Trial trial(number);
    for (const int place : {0, 2, 4, 7, 12}) {
      const int target = (number + place) % (2 * outputs);
      const auto levels = trial.split_bounds({}, place, target);
      if (levels.empty()) continue;
      splits += static_cast<int>(levels.back().size()) - 1;
      for (int sample = 0; sample < 4; ++sample) {
        const reference::Point y =
            trial.made.trace(point_in(Boxes(trial.words, inputs)[place], trial.random)).back();
        if (y.empty()) continue;
        const Exact value =
            (target % 2 == 0 ? y[target / 2] : 0 - y[target / 2]) + test::oracle_error();
        for (const std::vector<double>& level : levels)
          EXPECT_TRUE(std::ranges::min(level) <= value) << "graph " << number << ", box " << place;
      }
    }
  }
  EXPECT_GT(splits, 10 * graphs);
}

// A few points lie at a kink or near a pole.
TEST(RandomGraphs, HaveGradientsThatAgreeWithDifferences) {
  int close = 0;
  for (int number = 0; number < graphs; number += 3) {
    const Trial trial(number);
    const auto [values, gradients] = trial.values({});
    const std::vector<double> moved = trial.values({}, 1e-7)[0];
    double slope = 0;
    for (std::size_t at = 0; at < values.size(); at += kernels::padded_columns(box_count))
      slope += (moved[at] - values[at]) / 1e-7;
    close += std::abs(slope - gradients[0]) < 1e-4 * (1 + std::abs(slope)) ? 1 : 0;
  }
  EXPECT_GT(close, graphs / 3 * 9 / 10);
}

using GraphBits = test::OnEachDevice;

TEST_P(GraphBits, AreThoseOfThePlainProcessorInAnyBatch) {
  const kernels::Device plain{.isa = kernels::Isa::baseline};
  for (int number = 0; number < graphs / 2; number += test::thinning()) {
    const Trial trial(number);
    const int variables = number % 4 == 0 ? 1000 : inputs;
    const std::vector<double> expected = trial.planes(plain, 5, variables);
    for (const std::size_t at_once : {8, box_count})
      ASSERT_EQ(trial.planes(device, at_once, variables), expected) << number;
    ASSERT_EQ(trial.values(device), trial.values(plain)) << number;
  }
}

TEST_P(GraphBits, OfSplitNeuronsAreThoseOfThePlainProcessor) {
  for (int number = 0; number < graphs / 4; number += test::thinning()) {
    const Trial trial(number);
    ASSERT_EQ(trial.split_bounds(device, 2, number % outputs),
              trial.split_bounds({.isa = kernels::Isa::baseline}, 2, number % outputs))
        << number;
  }
}

TESSERA_ON_EACH_DEVICE(GraphBits);

}  // namespace
}  // namespace tessera::prove::verify
