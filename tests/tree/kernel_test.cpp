// Binning on each device, the streaming histogram, and trees from arrays.
#include <fmt/core.h>

#include <random>

#include "api/tessera/session.hpp"
#include "learn/tree/binning.hpp"
#include "learn/tree/grower.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/learning.hpp"

namespace tessera::test {
namespace {

using namespace tree;

class TreeBins : public OnEachDevice {
 protected:
  // Column c has 4 c edges that are no floats; cells lie on them, beside them and far off.
  template <class T>
  void expect_bins_by_search() {
    constexpr int width = 64;
    constexpr T infinity = std::numeric_limits<T>::infinity();
    datasets::Schema schema;
    schema.features.resize(width);
    datasets::Profile profile{0, std::vector<datasets::ColumnProfile>(width), {}};
    for (int column = 0; column < width; ++column) {
      for (int i = 0; i <= 4 * column + (column == width - 1 ? 2 : 0); ++i)
        profile.features[column].counts.emplace_back(0.1 * i - 3.05, 1);
    }
    const Parameters parameters;
    Cluster alone;
    const Binning binning(schema, profile, std::vector<CategoryBins>(width), Settings(parameters),
                          {alone});
    std::vector<std::vector<double>> thresholds(width);
    for (int column = 0; column < width; ++column) {
      for (int bin = 1; bin < binning.features()[column].bins; ++bin)
        thresholds[column].push_back(binning.threshold_between(column, bin - 1, bin));
    }
    std::mt19937 random(1);
    std::vector<T> values(std::size_t{20011} * width);
    for (T& value : values) {
      const auto near = static_cast<T>((static_cast<int>(random() % 260) - 30) / 10.0);
      value = std::array<T, 8>{near,
                               near,
                               std::nextafter(near, infinity),
                               std::nextafter(near, -infinity),
                               infinity,
                               -infinity,
                               NAN,
                               -0.0}
                  .at(random() % 8);
    }
    device.threads = 3;
    const kernels::Buffer<T> edges(device, binning.search_trees<T>());
    const kernels::Buffer<std::uint8_t> bins(device, values.size());
    kernel::make_backend(device, binning.features())
        ->bin(host_view(std::as_const(values)), width, edges.data(), bins.data());
    const std::vector<std::uint8_t> found = device.download(bins.view());
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::vector<double>& own = thresholds[i % width];
      const auto below =
          std::ranges::lower_bound(own, static_cast<double>(values[i])) - own.begin();
      ASSERT_EQ(found[i], std::isnan(values[i]) ? own.size() + 1 : below) << "cell " << i;
    }
  }
};

TEST_P(TreeBins, OfFloatsAreTheEdgesBelow) { expect_bins_by_search<float>(); }
TEST_P(TreeBins, OfDoublesAreTheEdgesBelow) { expect_bins_by_search<double>(); }

TESSERA_ON_EACH_DEVICE(TreeBins);

// The worked example in the appendix of Ben-Haim and Tom-Tov's paper.
TEST(StreamingHistogram, UpdatesMergesSumsAndDividesAsPublished) {
  std::array<kernel::Centroid, 10> room{};
  std::array<int, 2> sizes{};
  const kernel::Sketch first{room.data(), sizes[0], 5};
  const kernel::Sketch second{&room[5], sizes[1], 5};
  const auto listed = [&] {
    std::string text;
    for (int i = 0; i < 5; ++i)
      text += fmt::format("({:.4g}, {})", room.at(i).value, room.at(i).mass.weight);
    return text;
  };
  for (const double value : {23, 19, 10, 16, 36, 2, 9}) first.update({value, {1, 0, 1}, false});
  EXPECT_EQ(listed(), "(2, 1)(9.5, 2)(17.5, 2)(23, 1)(36, 1)");
  for (const double value : {32, 30, 45}) second.update({value, {1, 0, 1}, false});
  first.merge(second);
  EXPECT_EQ(listed(), "(2, 1)(9.5, 2)(19.33, 3)(32.67, 3)(45, 1)");
  EXPECT_NEAR(first.sum(15).weight, 3.28, 0.01);
  std::array<double, 2> edges{};
  first.uniform(3, edges.data());
  EXPECT_NEAR(edges[0], 15.21, 0.02);
  EXPECT_NEAR(edges[1], 28.98, 0.02);
}

TEST(TreeGain, HasALogarithmAsGoodAsTheLibrarys) {
  for (int i = -4000; i < 4000; ++i) {
    const double x = std::pow(1.01, i);
    EXPECT_NEAR(kernel::logarithm(x), std::log(x), 1e-15 * std::abs(std::log(x)));
  }
}

using TreeArrays = Learning;

// Too many rows for all to be in the sample. One column's rare values decide the label.
TEST_F(TreeArrays, GiveTheFilesTreeAndABinToEachRareValue) {
  constexpr int rows = 420000;
  std::vector<float> values, labels;
  std::string text;
  for (int row = 0; row < rows; ++row) {
    const int rare = row % 10000 == 5 ? row / 10000 + 1 : 0;
    const auto any = static_cast<int>(row * 7919LL % 100003);
    values.insert(values.end(), {static_cast<float>(rare), static_cast<float>(any)});
    labels.push_back(static_cast<float>(rare > 0 ? rare % 2 : 2));
    text += fmt::format("{},{},{}\n", rare, any, labels.back());
  }
  scratch.write("rows.csv", text);
  EXPECT_EQ(json("train tree rows.csv --ignore 2 --max-depth 50").number("/accuracy"), 1);
  const std::string digest = json("train tree rows.csv").text("/digest");
  json("convert rows.csv -o rows.h5");
  EXPECT_EQ(json("train tree rows.h5").text("/digest"), digest);

  Rows borrowed_rows = Rows::of(values.data(), rows, 2);
  borrowed_rows.labels = {Numbers(labels.data())};
  EXPECT_EQ(Session().run("train tree", {{"data", borrowed_rows}}).string("/digest"), digest);
}

}  // namespace
}  // namespace tessera::test
