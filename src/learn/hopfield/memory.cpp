// A stored Hopfield network as a Memory.
#include <fmt/core.h>

#include <cmath>

#include "core/files.hpp"
#include "core/require.hpp"
#include "core/text.hpp"
#include "learn/hopfield/patterns.hpp"
#include "learn/warning_counter.hpp"

namespace tessera::hopfield {
namespace {

using datasets::Batch;
using kernels::BitWord;

constexpr std::size_t max_pictures = 10;
constexpr std::size_t cells_at_a_time = 1 << 24;

// Returns the shortest decimal that is the same float.
double shortest(double value) {
  return parse_real(fmt::format("{}", static_cast<float>(value))).value_or(value);
}

std::array<int, 2> image_size(const std::string& typed, std::int64_t cells) {
  const std::vector<int> sides = parse_sides(
      typed.empty() ? fmt::format("{0}x{0}", std::llround(std::sqrt(cells))) : typed, cells);
  if (sides.size() != 2 || std::int64_t{sides[0]} * sides[1] != cells)
    throw InputError(
        fmt::format("to draw patterns, give --image WIDTHxHEIGHT, whose product is a pattern's {}",
                    counted(cells, "cell")));
  return {sides[0], sides[1]};
}

class HopfieldMemory final : public Memory {
 public:
  explicit HopfieldMemory(const std::filesystem::path& path)
      : name_(file_name_of(path)),
        file_(path, memory_format),
        outline_(read_outline(file_)),
        width_(outline_.neurons()) {}

  [[nodiscard]] const datasets::Schema& schema() const override { return outline_.schema; }
  [[nodiscard]] double bytes() const override { return outline_.bytes(); }
  [[nodiscard]] double cpu_seconds_per_row() const override {
    return outline_.cpu_seconds_per_probe();
  }

  void load(const kernels::Device& device) override {
    own_ = read_patterns(file_);
    if (outline_.is_modern()) {
      modern_ = std::make_unique<kernel::ModernNetwork>(device, width_, own_.reals);
    } else {
      binary_ = std::make_unique<kernel::BinaryNetwork>(device, width_, own_.bits,
                                                        std::exchange(own_.weights, {}));
    }
  }

  void prepare(const RecallParameters& given, const CliqueRecall& clique,
               const datasets::Table& table, char /*decimal_mark*/) override {
    refuse_flags(changed_flags(clique), "is for a clique network");
    table_ = &table;
    const HopfieldRecall& own = given.hopfield;
    method_ = {own.is_asynchronous.value_or(false), given.steps.value_or(method_.steps),
               given.seed.value_or(1)};
    if (!outline_.is_modern())
      return refuse_flags(changed_flags(own, &HopfieldRecall::declare_modern),
                          "is for a network of --rule modern");
    require(!method_.asynchronous,
            "--update async is not for a modern network, which updates all values at once");
    settings_ = outline_.usual_settings();
    if (own.beta) settings_.beta = static_cast<float>(*own.beta);
    require(std::isnormal(settings_.beta), "--beta must be from 1e-37 to 1e38");
    settings_.by_dot = own.uses_dot_product.value_or(false);
    settings_.steps = method_.steps;
  }

  Recalled recall(const Batch& batch) override {
    Recalled rows{
        .facts = {
            {"outcome"}, {"nearest"}, {"nearest_label"}, {"distance"}, {"steps"}, {"energy"}}};
    const std::size_t step = cells_at_a_time / width_ + 1;
    for (std::size_t first = 0; first < batch.rows; first += step) {
      const std::vector<double> probes = cells_of(batch, first, std::min(first + step, batch.rows));
      std::vector<double> states = probes;
      const std::vector<kernel::Ending> endings = settle(states, batch.first_row + first);
      for (std::size_t i = 0; i < endings.size(); ++i) {
        const bool is_empty = is_unknown(row_of(probes, i));
        if (is_empty) empty_rows_.note(batch.places[first + i]);
        append(row_of(states, i), endings[i], is_empty, rows);
      }
    }
    if (own_.labels.empty()) rows.facts.erase(rows.facts.begin() + 2);
    return rows;
  }

  std::vector<std::string> notices(Cluster& cluster) override {
    std::vector<std::string> found;
    strange_values_.tell(cluster, *table_, "cell",
                         outline_.is_modern() || outline_.threshold
                             ? fmt::format("values lie outside the patterns' range of {} to {}",
                                           outline_.low, outline_.high)
                             : fmt::format("a value other than {} and {} is taken as the nearer, "
                                           "or as missing if it is midway",
                                           outline_.low, outline_.high),
                         found);
    empty_rows_.tell(cluster, *table_, "row", "nothing can be recalled where nothing is known",
                     found);
    return found;
  }

  [[nodiscard]] Report explain(std::size_t /*most*/) const override {
    throw InputError(
        fmt::format("{0} holds patterns, and no rules; see them with tessera plot {0}", name_));
  }

  Gallery gallery(const std::string& image, const Batch* probes) override {
    const auto size = image_size(image, width_);
    Gallery made{name_, size[0], size[1], {}};
    if (probes == nullptr) {
      made.rows = {{"stored patterns", {}}};
      for (std::size_t p = 0; p < std::min(outline_.patterns, 4 * max_pictures); ++p) {
        if (made.rows.back().pictures.size() == max_pictures) made.rows.emplace_back();
        made.rows.back().pictures.push_back(picture_of_pattern(p));
      }
      return made;
    }
    const std::vector<double> before = cells_of(*probes, 0, std::min(probes->rows, max_pictures));
    std::vector<double> after = before;
    const std::vector<kernel::Ending> endings = settle(after, 0);
    made.rows = {{"probes", {}}, {"recalled", {}}, {"nearest stored patterns", {}}};
    for (std::size_t i = 0; i < endings.size(); ++i) {
      made.rows[0].pictures.push_back(picture(row_of(before, i), fmt::format("row {}", i + 1)));
      if (is_unknown(row_of(before, i))) {
        for (const int row : {1, 2})
          made.rows[row].pictures.push_back(picture(row_of(before, i), "empty"));
        continue;
      }
      made.rows[1].pictures.push_back(picture(
          row_of(after, i),
          fmt::format("{}, {}", name_of(endings[i].outcome), counted(endings[i].steps, "step"))));
      made.rows[2].pictures.push_back(picture_of_pattern(endings[i].nearest));
    }
    return made;
  }

 private:
  static bool is_unknown(std::span<const double> cells) {
    return std::ranges::all_of(cells, [](double x) { return std::isnan(x); });
  }

  static const char* name_of(kernel::Outcome outcome) {
    return std::array{"stable", "2-cycle", "unsettled"}.at(static_cast<std::size_t>(outcome));
  }

  [[nodiscard]] std::span<const double> row_of(const std::vector<double>& cells,
                                               std::size_t row) const {
    return std::span(cells).subspan(row * width_, width_);
  }

  // Returns dense rows, with NaN for each cell that is not known.
  std::vector<double> cells_of(const Batch& batch, std::size_t first, std::size_t end) {
    std::vector<double> cells((end - first) * width_);
    for (std::size_t row = first; row < end; ++row)
      batch.visit(row, [&](std::size_t column, double value) {
        cells[(row - first) * width_ + column] = value;
      });
    const bool has_two_values = !outline_.is_modern() && !outline_.threshold;
    for (std::size_t at = 0; at < cells.size(); ++at) {
      double& cell = cells[at];
      const bool is_inside = has_two_values ? cell == outline_.low || cell == outline_.high
                                            : cell >= outline_.low && cell <= outline_.high;
      if (is_inside || std::isnan(cell)) continue;
      const std::uint64_t place = batch.places[first + at / width_];
      const auto describe = [&] {
        return fmt::format("{} in {}", cell, quoted_text(schema().features[at % width_].name));
      };
      if (std::abs(cell) > largest_real)
        throw InputError(fmt::format("{}: {} is too large", table_->where(place), describe()));
      strange_values_.note(place, describe);
      if (has_two_values && cell == outline_.low / 2 + outline_.high / 2) cell = datasets::missing;
    }
    return cells;
  }

  std::vector<kernel::Ending> settle(std::vector<double>& cells, std::uint64_t first_probe) {
    if (modern_) {
      std::vector<float> states(cells.begin(), cells.end());
      std::vector<kernel::Ending> endings = modern_->recall(states, settings_);
      cells.assign(states.begin(), states.end());
      return endings;
    }
    const std::size_t words = kernels::words_for(width_);
    std::vector<BitWord> states(cells.size() / width_ * words), known(states.size());
    const auto each_cell = [&](const auto& visit) {
      for (std::size_t row = 0; row < states.size() / words; ++row) {
        for (int i = 0; i < width_; ++i)
          visit(cells[row * width_ + i], row * words + i / 64, kernels::bit_of(i));
      }
    };
    bool has_gaps = false;
    each_cell([&](double cell, std::size_t word, BitWord bit) {
      states[word] |= outline_.is_set(cell) ? bit : 0;
      known[word] |= std::isnan(cell) ? 0 : bit;
      has_gaps = has_gaps || std::isnan(cell);
    });
    if (!has_gaps) known.clear();
    std::vector<kernel::Ending> endings = binary_->recall(states, known, method_, first_probe);
    each_cell([&](double& cell, std::size_t word, BitWord bit) {
      cell = (states[word] & bit) != 0 ? outline_.high : outline_.low;
    });
    return endings;
  }

  [[nodiscard]] std::optional<std::string> label_of(std::size_t pattern) const {
    if (own_.labels.empty()) return std::nullopt;
    return schema().label_column().spell(own_.labels[pattern]);
  }

  void append(std::span<const double> state, const kernel::Ending& ending, bool is_empty,
              Recalled& rows) const {
    const auto known = [&](double value) { return is_empty ? datasets::missing : value; };
    const auto shown = [&](double value) { return known(modern_ ? shortest(value) : value); };
    for (const double value : state) rows.numbers.push_back(shown(value));
    rows.facts[0].texts.emplace_back(is_empty ? "empty" : name_of(ending.outcome));
    rows.facts[1].numbers.push_back(known(ending.nearest + 1));
    rows.facts[2].texts.push_back(is_empty ? "" : label_of(ending.nearest).value_or(""));
    rows.facts[3].numbers.push_back(shown(ending.distance));
    rows.facts[4].numbers.push_back(known(ending.steps));
    rows.facts[5].numbers.push_back(shown(ending.energy));
  }

  [[nodiscard]] Gallery::Picture picture(std::span<const double> cells, std::string caption) const {
    Gallery::Picture made{{}, std::move(caption)};
    for (const double cell : cells)
      made.shades.push_back(
          static_cast<float>((cell - outline_.low) / (outline_.high - outline_.low)));
    return made;
  }

  [[nodiscard]] Gallery::Picture picture_of_pattern(std::size_t pattern) const {
    std::vector<double> cells(width_);
    for (int i = 0; i < width_; ++i) {
      cells[i] = modern_ ? own_.reals[pattern * width_ + i]
                 : kernels::has_bit(&own_.bits[pattern * kernels::words_for(width_)], i)
                     ? outline_.high
                     : outline_.low;
    }
    const auto label = label_of(pattern);
    return picture(cells, label ? fmt::format("{}: {}", pattern + 1, *label)
                                : fmt::format("pattern {}", pattern + 1));
  }

  std::string name_;
  store::Reader file_;
  Outline outline_;
  int width_;
  Patterns own_;
  std::unique_ptr<kernel::BinaryNetwork> binary_;
  std::unique_ptr<kernel::ModernNetwork> modern_;

  const datasets::Table* table_ = nullptr;
  kernel::Method method_;
  kernel::ModernNetwork::Settings settings_{};
  WarningCounter strange_values_, empty_rows_;
};

}  // namespace

std::unique_ptr<Memory> open_memory(const std::filesystem::path& path) {
  return std::make_unique<HopfieldMemory>(path);
}

}  // namespace tessera::hopfield
