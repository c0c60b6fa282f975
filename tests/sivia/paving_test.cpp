// Stored pavings: no point is on the wrong side of a box, and all devices find the same boxes.
#include "prove/paving.hpp"

#include <algorithm>

#include "prove/tally.hpp"
#include "tests/support/boxes.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/invert.hpp"
#include "tests/support/onnx.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

using kernels::BoxStatus;
using reference::Exact;
using reference::Point;
using Boxes = std::vector<std::vector<std::uint64_t>>;

std::array<Boxes, 3> boxes_in(const std::string& path) {
  const prove::PavingReader paving(path);
  std::array<Boxes, 3> all;
  for (std::size_t status = 0; status < all.size(); ++status) {
    paving.visit(static_cast<BoxStatus>(status),
                 [&](auto box) { all.at(status).emplace_back(box.begin(), box.end()); });
    std::ranges::sort(all.at(status));
  }
  return all;
}

prove::Counts depths_in(const std::string& path) {
  prove::Counts counts(1);
  for (const Boxes& boxes : boxes_in(path)) {
    for (const auto& box : boxes) {
      std::size_t depth = 0;
      for (const std::uint64_t code : box) depth += prove::halvings_of(code);
      counts.resize(std::max(counts.size(), depth + 1));
      ++counts[depth];
    }
  }
  return counts;
}

// Returns the number of points tried. `f` must lie in [-0.3, 0.6].
int expect_right_sides(const std::string& path, const DecimalDomain& domain,
                       const std::function<Exact(const Point&)>& f, reference::Random& random) {
  const auto boxes = boxes_in(path);
  int tried = 0;
  for (const BoxStatus status : {BoxStatus::inner, BoxStatus::outer}) {
    const Boxes& some = boxes.at(static_cast<std::size_t>(status));
    for (int k = 0; k < 40 && !some.empty(); ++k, ++tried) {
      const auto& box = some[random() % some.size()];
      const Exact value = f(domain.at(box, random_offsets(random, box.size())));
      const Exact leeway = status == BoxStatus::inner ? oracle_error() : 0 - oracle_error();
      const bool in_set = Exact("-0.3") - leeway <= value && value <= Exact("0.6") + leeway;
      EXPECT_EQ(in_set, status == BoxStatus::inner) << value.rounded();
    }
  }
  EXPECT_TRUE(prove::fills_domain(depths_in(path)));
  return tried;
}

Flags random_flags(int trial, const Scratch& scratch) {
  return {trial % 3 == 0 ? std::pair("eps", "0.15") : std::pair("gap", "1e-3"),
          {"max-depth", "5"},
          {"precision", trial % 5 == 4   ? "half"
                        : trial % 2 == 0 ? "single"
                                         : "double"},
          {"output", scratch / "p.h5"},
          {"store", "all"}};
}

TEST(Paving, OfARandomFormulaPutsNoPointOnTheWrongSide) {
  const Scratch scratch;
  reference::Random random(21);
  int tried = 0;
  for (int trial = 0; trial < 400 && !HasFailure(); ++trial) {
    const int variables = 1 + static_cast<int>(random() % 3);
    const DecimalDomain domain(random, variables);
    const auto f = reference::random_expression(random, variables, 2 + trial % 3);
    SCOPED_TRACE(f.text);
    invert(scratch.write("f.mbx", domain.minibex(f.text + " in [-0.3, 0.6];")),
           random_flags(trial, scratch));
    tried += expect_right_sides(scratch / "p.h5", domain, f.value, random);
  }
  EXPECT_GT(tried, 12000);
}

TEST(Paving, OfARandomNetworkPutsNoPointOnTheWrongSide) {
  const Scratch scratch;
  reference::Random random(22);
  int tried = 0;
  for (int trial = 0; trial < 48 && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    std::vector<int> widths{1 + static_cast<int>(random() % 3)};
    std::vector<Activation> activations;
    for (int layer = 0; layer <= 1 + trial % 3; ++layer) {
      widths.push_back(2 + static_cast<int>(random() % 7));
      activations.push_back(static_cast<Activation>(random() % (layer == 1 + trial % 3 ? 5 : 4)));
    }
    const Network network = reference::random_network(random, widths, activations);
    const DecimalDomain domain(random, widths[0]);
    std::string ranges;
    for (const auto& [lo, hi] : domain.ends)
      ranges += fmt::format("{}{}:{}", ranges.empty() ? "" : ",", lo, hi);
    const bool plain = trial % 4 != 0;
    Flags flags = random_flags(trial, scratch);
    flags.insert(flags.end(),
                 {{"domain", ranges},
                  {"where", plain ? "-0.3 <= y1 <= 0.6" : "y1 - y0 * x0 in [-0.3, 0.6]"}});
    invert(scratch.write("n.onnx", OnnxBuilder(network).bytes()), flags);
    const auto f = [&](const Point& x) {
      const Point y = reference::evaluate(network, x, true);
      return plain ? y[1] : y[1] - y[0] * x[0];
    };
    tried += expect_right_sides(scratch / "p.h5", domain, f, random);
  }
  EXPECT_GT(tried, 1500);
}

TEST(Paving, IsStoredToTheDepthAskedWithTheSameDigest) {
  const Scratch scratch;
  const auto store = [&](const char* how) {
    return invert(source_file("datasets/ring.mbx"),
                  {{"eps", "1e-3"}, {"output", scratch / "p.h5"}, {"store", how}});
  };
  const Inversion whole = store("all");
  const auto boxes = boxes_in(scratch / "p.h5");
  EXPECT_EQ(boxes[0].size(), whole.inner);
  EXPECT_EQ(boxes[1].size(), whole.outer);
  EXPECT_EQ(boxes[2].size(), whole.boundary);

  EXPECT_EQ(store("auto").digest, whole.digest);
  EXPECT_EQ(boxes_in(scratch / "p.h5"), boxes);
  EXPECT_EQ(store("depth:9").digest, whole.digest);
  EXPECT_EQ(depths_in(scratch / "p.h5").size(), 10);
  EXPECT_TRUE(prove::fills_domain(depths_in(scratch / "p.h5")));
  EXPECT_EQ(store("none").digest, whole.digest);
  EXPECT_EQ(depths_in(scratch / "p.h5"), prove::Counts{0});
  EXPECT_EQ(std::distance(fs::directory_iterator(scratch.folder()), {}), 1);
}

TEST(Paving, ByDefaultIsCutOffAtABoundedSize) {
  const Scratch scratch;
  const Inversion result =
      invert(source_file("datasets/ring.mbx"),
             {{"eps", "1e-5"}, {"enclosure", "natural"}, {"output", scratch / "p.h5"}});
  const prove::PavingReader paving(scratch / "p.h5");
  const std::uint64_t stored = paving.count(BoxStatus::inner) + paving.count(BoxStatus::outer) +
                               paving.count(BoxStatus::boundary);
  EXPECT_GT(result.inner + result.outer + result.boundary, 1U << 22U);
  EXPECT_LE(stored, 1U << 22U);
  EXPECT_GT(stored, 1U << 21U);
}

class SameBoxes : public OnEachDevice {
 protected:
  void TearDown() override { unsetenv("TESSERA_ISA"); }

  // Against the best CPU kernels on one thread, with ample memory.
  void expect_same(const std::string& problem, Flags flags) {
    const Scratch scratch;
    flags.insert(flags.end(), {{"output", scratch / "p.h5"}, {"store", "all"}});
    const Inversion expected = invert(problem, flags);
    const auto boxes = boxes_in(scratch / "p.h5");
    for (const char* memory : {"1G", "2M"}) {
      flags.insert(flags.end(),
                   {{"device", device.gpu ? "cuda" : "cpu"}, {"threads", "3"}, {"memory", memory}});
      setenv("TESSERA_ISA", std::string(name_of(device.isa)).c_str(), 1);
      const Inversion result = invert(problem, flags);
      unsetenv("TESSERA_ISA");
      EXPECT_EQ(result.digest, expected.digest) << memory;
      EXPECT_EQ(result.evaluated, expected.evaluated) << memory;
      EXPECT_TRUE(boxes_in(scratch / "p.h5") == boxes) << memory;
    }
  }
};

TEST_P(SameBoxes, ForFormulas) {
  expect_same(source_file("datasets/griewank.mbx"), {{"eps", "0.02"}});
  expect_same(source_file("datasets/griewank.mbx"),
              {{"gap", "1e-3"}, {"precision", "single"}, {"where", "x * y <= 20"}});
  expect_same(source_file("datasets/ring.mbx"), {{"eps", "0.02"}, {"strategy", "grid"}});
  expect_same(source_file("datasets/griewank.mbx"),
              {{"gap", "1e-3"},
               {"precision", "half"},
               {"where", "all but 1 of x <= y; x * y <= 3 or (x >= 1 and y >= x^2); y <= 2 end"}});
  const Scratch scratch;
  expect_same(scratch.write("far.mbx",
                            "variables x[7] in [0, 1e3]; constraints x(1)^2 + x(2) * x(3) <= 4; "
                            "x(2) + x(3) + x(4) + x(5) + x(6) + x(7) <= 900; end"),
              {{"relative-gap", "0.5"}});
  reference::Random random(23);
  for (int trial = 0; trial < 12; ++trial) {
    const DecimalDomain domain(random, 3);
    const std::string text = reference::random_expression(random, 3, 3).text;
    SCOPED_TRACE(text);
    expect_same(
        scratch.write("f.mbx", domain.minibex(text + " in [-0.3, 0.6];")),
        {{"gap", "1e-3"}, {"max-depth", "4"}, {"precision", trial % 2 == 0 ? "single" : "double"}});
  }
}

TEST_P(SameBoxes, ForNetworks) {
  const std::string vertebral = source_file("datasets/vertebral-6-30-2.onnx");
  expect_same(vertebral, {{"domain", "-1:1"}, {"where", "y0 >= 0.8"}, {"gap", "0.15"}});
  expect_same(vertebral, {{"domain", "-1:1"},
                          {"where", "y0 >= y1"},
                          {"gap", "0.3"},
                          {"max-depth", "2"},
                          {"precision", "double"}});
  const Scratch scratch;
  reference::Random random(24);
  const Network deep = reference::random_network(
      random, {9, 10, 7, 2}, {Activation::relu, Activation::relu, Activation::identity});
  expect_same(scratch.write("n.onnx", OnnxBuilder(deep).bytes()), {{"domain", "0:0.3"},
                                                                   {"where", "y0 >= -1"},
                                                                   {"where", "y1 <= 0"},
                                                                   {"gap", "1e-3"},
                                                                   {"max-depth", "1"}});
}

TESSERA_ON_EACH_DEVICE(SameBoxes);

}  // namespace
}  // namespace tessera::test
