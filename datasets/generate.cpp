#include "datasets/generate.hpp"

#include <fmt/core.h>

#include "core/parallel.hpp"

namespace tessera::datasets {
namespace {

constexpr std::uint32_t clusters_per_class = 3;
constexpr std::uint32_t max_informative = 10;

// A row's draws, four at a time.
class Draws {
 public:
  Draws(std::uint64_t seed, std::uint64_t row) : random_{seed}, row_(row) {}

  std::uint32_t word() {
    if (taken_ % 4 == 0) words_ = random_(Purpose::generate, taken_ / 4, row_);
    return words_.v[taken_++ % 4];
  }
  double uniform() { return word() * 0x1p-32; }
  // Near enough to the standard normal, without libm: the sum of four uniform bytes, and a little.
  double bell() {
    const std::uint32_t x = word();
    const std::uint32_t sum = (x & 255U) + (x >> 8U & 255U) + (x >> 16U & 255U) + (x >> 24U);
    return (sum + spread(x, 1U) * 0x1p-32 - 510.5) / 147.8;
  }

 private:
  Random random_;
  std::uint64_t row_;
  std::uint32_t taken_ = 0;
  RandomWords words_{};
};

// As measurements come, with four decimals.
double rounded(double value) { return std::round(value * 1e4) / 1e4 + 0.0; }

}  // namespace

void GeneratorParameters::declare(Declarer& d) {
  using enum Kind;
  d.group("Table");
  d.choice("kind", kind,
           {{"xor", noisy_xor},
            {"classification", classification},
            {"regression", regression},
            {"messages", messages},
            {"patterns", patterns}},
           "The kind of table: Noisy XOR, Gaussian clusters with three for each class, a smooth "
           "function of five features, rows of random symbols for a clique network, or rows of "
           "random bits for a Hopfield network.")
      .argument();
  d("rows", rows, "N", "Number of rows.");
  d("features", features, "N",
    "Number of columns beside the label. The default is 12 for xor, and otherwise 20.");
  d("classes", classes, "N", "Number of classes, for classification.").range(2, max_categories);
  d("symbols", symbols, "N",
    "Number of different symbols in each column, for messages. The default is 64.");
  d("order", order, "N",
    "Number of cells in a row that are not empty, for messages. By default all are filled.");
  d("noise", noise, "X",
    "Fraction of labels that are wrong, of a message's cells that are erased, or of a pattern's "
    "bits that are flipped. In regression it is the standard deviation of the error. The default "
    "is 0.4 for xor, and otherwise 0.");
  d("seed", seed, "N",
    "Random seed. Another seed gives other rows of the same problem, which can serve as a test "
    "set.")
      .at_least(0);
}

Generator::Generator(const GeneratorParameters& given)
    : kind_(given.kind.value_or(Kind::classification)),
      seed_(given.seed),
      classes_(given.classes),
      noise_(given.noise.value_or(kind_ == Kind::noisy_xor ? 0.4 : 0)) {
  const bool is_xor = kind_ == Kind::noisy_xor;
  const std::int64_t least = is_xor ? 2 : kind_ == Kind::regression ? 5 : 1;
  const std::int64_t width = given.features.value_or(is_xor ? 12 : 20);
  if (width < least || width > static_cast<std::int64_t>(max_columns))
    throw InputError(
        fmt::format("--features must be from {} to {} for this kind of table", least, max_columns));
  if (classes_ != 2 && kind_ != Kind::classification)
    throw InputError("--classes is for classification");
  if (noise_ < 0 || (noise_ > 1 && kind_ != Kind::regression))
    throw InputError("--noise must not be negative, nor a share above 1");
  width_ = static_cast<std::uint32_t>(width);
  schema_.named = true;
  for (std::uint32_t i = 1; i <= width_; ++i) schema_.features.push_back({fmt::format("x{}", i)});
  if (kind_ == Kind::messages) {
    messages_.emplace(seed_, width, given.symbols.value_or(64), given.order.value_or(width));
  } else if (given.symbols || given.order) {
    throw InputError("--symbols and --order are for messages");
  }
  if (!messages_ && kind_ != Kind::patterns) schema_.label = Column{"y"};
}

Precision Generator::precision() const {
  using store::Element;
  return {kind_ == Kind::noisy_xor || kind_ == Kind::patterns ? Element::uint8 : Element::float64,
          kind_ != Kind::regression && classes_ <= 256 ? Element::uint8 : Element::float64};
}

Batch Generator::rows(std::uint64_t first, std::size_t count, int threads) const {
  Batch batch{first, count, width_, std::vector<double>(count * width_)};
  batch.labels.resize(count);
  const auto make = kind_ == Kind::noisy_xor    ? &Generator::noisy_xor
                    : kind_ == Kind::regression ? &Generator::smooth
                    : messages_                 ? &Generator::message
                    : kind_ == Kind::patterns   ? &Generator::pattern
                                                : &Generator::clustered;
  parallel_for(threads, threads, [&](std::size_t part) {
    for (std::size_t row = count * part / threads; row < count * (part + 1) / threads; ++row)
      batch.labels[row] = (this->*make)(first + row, &batch.values[row * width_]);
  });
  if (!schema_.label) batch.labels.clear();
  return batch;
}

// From Granmo, "The Tsetlin Machine": only the first two bits matter.
double Generator::noisy_xor(std::uint64_t row, double* features) const {
  Draws draws(seed_, row);
  for (std::uint32_t i = 0; i < width_; ++i) features[i] = draws.word() >> 31U;
  return (features[0] != features[1]) != (draws.uniform() < noise_) ? 1 : 0;
}

// The centres do not depend on the seed, and differ only in the first ten features.
double Generator::clustered(std::uint64_t row, double* features) const {
  Draws draws(seed_, row);
  const std::uint32_t cluster = below(draws.word(), classes_ * clusters_per_class);
  Draws centre(~std::uint64_t{0}, cluster);
  for (std::uint32_t i = 0; i < width_; ++i)
    features[i] = rounded(draws.bell() + (i < max_informative ? 4 * centre.uniform() - 2 : 0));
  const std::uint32_t shift = draws.uniform() < noise_ ? 1 + below(draws.word(), classes_ - 1) : 0;
  return (cluster + shift) % classes_;
}

// A polynomial on the unit cube, with a product, a square and two straight terms.
double Generator::smooth(std::uint64_t row, double* features) const {
  Draws draws(seed_, row);
  for (std::uint32_t i = 0; i < width_; ++i) features[i] = rounded(draws.uniform());
  const double* x = features;
  return rounded(10 * x[0] * x[1] + 20 * (x[2] - 0.5) * (x[2] - 0.5) + 10 * x[3] + 5 * x[4] +
                 noise_ * draws.bell());
}

double Generator::message(std::uint64_t row, double* features) const {
  std::fill_n(features, width_, missing);
  if (!messages_) return missing;
  std::vector<int> fanals;
  messages_->append_erased(row, row, static_cast<int>(std::lround(noise_ * messages_->order)),
                           fanals);
  for (const int fanal : fanals) features[fanal / messages_->symbols] = fanal % messages_->symbols;
  return missing;
}

double Generator::pattern(std::uint64_t row, double* features) const {
  Draws draws(seed_, row);
  for (std::uint32_t i = 0; i < width_; ++i) features[i] = draws.word() >> 31U;
  const Permutation order({std::uint64_t{draws.word()} << 32U}, Purpose::damage, 0, width_);
  for (long i = 0; i < std::lround(noise_ * width_); ++i)
    features[order(i)] = 1 - features[order(i)];
  return missing;
}

}  // namespace tessera::datasets
