#include "datasets/totals.hpp"

#include <cmath>

#include "core/text.hpp"
#include "datasets/table.hpp"

namespace tessera::datasets {
namespace {

constexpr std::size_t max_named = 1000;
constexpr std::uint64_t min_rows = 8;
constexpr double tolerance = 0.005;  // as a spreadsheet may round the cells that it shows

bool names_a_total(const std::string& word) {
  const std::size_t size = word.find_last_not_of(".:") + 1;
  if (size < 3 || std::string_view("lsm").find(static_cast<char>(word[size - 1] | 0x20)) ==
                      std::string_view::npos)
    return false;
  const std::string name = ' ' + lower_case(word.substr(0, size));
  return name.ends_with(" total") || name.ends_with(" subtotal") || name == " totals" ||
         name == " sum";
}

bool outweighs(const Cells& cells, std::size_t column) {
  const double last = cells.values[(cells.rows - 1) * cells.width + column];
  double rest = last * (1 + 2 * tolerance);
  for (std::size_t row = 0; row + 1 < cells.rows && rest > 0; ++row) {
    const double cell = cells.values[row * cells.width + column];
    if (cell < 0) return false;
    rest -= std::isnan(cell) ? 0 : cell;
  }
  return rest > 0;
}

// The sums of each feature, and then of the label, over the suspected rows and over the others.
struct Sums {
  enum Part : std::uint8_t { suspected, others, negatives, empty_cells, parts };

  Sums(const Readers& readers, const Table& table, const std::vector<std::uint64_t>& places)
      : width(table.schema().features.size() + 1), values(parts * width) {
    table.read_share([&](const Batch& batch) {
      for (std::size_t row = 0; row < batch.rows; ++row) {
        const bool is_suspected = std::ranges::binary_search(places, batch.places[row]);
        const auto add = [&](std::size_t column, double cell) {
          if (std::isnan(cell)) values[parts * column + empty_cells] += is_suspected ? 1 : 0;
          if (std::isnan(cell)) return;
          values[parts * column + (is_suspected ? suspected : others)] += cell;
          values[parts * column + negatives] += cell < 0 ? 1 : 0;
        };
        batch.visit(row, add);
        if (!batch.labels.empty()) add(width - 1, batch.labels[row]);
      }
    });
    readers.cluster.all_reduce(host_view(values), Reduction::sum);
  }

  [[nodiscard]] double of(std::size_t column, Part part) const {
    return values[parts * column + part];
  }
  [[nodiscard]] bool adds_up(std::size_t column, double times) const {
    const double expected = times * of(column, others);
    return std::abs(of(column, suspected) - expected) < tolerance * std::abs(expected);
  }

  std::size_t width;
  std::vector<double> values;
};

}  // namespace

void TotalSigns::add(const TotalSigns& more) {
  named.insert(named.end(), more.named.begin(), more.named.end());
  if (!more.named.empty()) std::ranges::sort(named);
  named.resize(std::min(named.size(), max_named + 1));
  outweighing = std::max(outweighing, more.outweighing);
}

TotalSigns find_total_signs(const Cells& cells, std::uint64_t file_offset) {
  TotalSigns signs;
  if (cells.rows == 0 || cells.width == 0) return signs;
  signs.outweighing[0] = file_offset | cells.places.back();
  for (std::size_t column = 0; column < cells.width && signs.outweighing[1] == 0; ++column)
    signs.outweighing[1] = outweighs(cells, column) ? 1 : 0;

  std::vector<std::uint32_t> words;
  for (std::uint32_t word = 0; word < cells.words.size(); ++word) {
    if (names_a_total(cells.words[word])) words.push_back(word);
  }
  const auto is_such = [&](double cell) {
    return Words::is_word(cell) && std::ranges::count(words, Words::number(cell)) > 0;
  };
  for (std::size_t row = 0; !words.empty() && row < cells.rows; ++row) {
    if (std::ranges::any_of(std::span(cells.values).subspan(row * cells.width, cells.width),
                            is_such))
      signs.named.push_back(file_offset | cells.places[row]);
  }
  return signs;
}

// Rows that are named as totals need one column that adds up, or does twice with subtotals. A last
// row without such a name needs most of the columns of numbers, and two unless it has an empty
// cell.
void refuse_totals(const Readers& readers, const Table& table, const TotalSigns& signs) {
  const bool is_named = !signs.named.empty() && signs.named.size() <= max_named &&
                        3 * signs.named.size() <= table.rows();
  if (!is_named && (signs.outweighing[1] == 0 || table.rows() < min_rows)) return;
  const std::vector<std::uint64_t> places =
      is_named ? signs.named : std::vector{signs.outweighing[0]};
  const Sums sums(readers, table, places);
  std::size_t numeric = 0, matching = 0, empty = 0;
  for (std::size_t i = 0; i < sums.width; ++i) {
    const Column& column =
        i + 1 < sums.width ? table.schema().features[i] : table.schema().label_column();
    empty += sums.of(i, Sums::empty_cells) > 0 ? 1 : 0;
    // A single 1 that stands against another is chance.
    if (column.kind != Column::Kind::number || column.calendar != Calendar::none ||
        sums.of(i, Sums::empty_cells) > 0 || std::abs(sums.of(i, Sums::others)) == 1 ||
        (i + 1 == sums.width && !table.has_labels()) ||
        (!is_named && sums.of(i, Sums::negatives) > 0))
      continue;
    ++numeric;
    matching += sums.adds_up(i, 1) || (places.size() > 2 && sums.adds_up(i, 2)) ? 1 : 0;
  }
  if (is_named ? matching == 0 : 2 * matching <= numeric || matching < (empty > 0 ? 1U : 2U))
    return;
  throw InputError(table.where(places.back()) +
                   ": this row holds totals of the other rows, which would mislead a model; delete "
                   "such rows, or give --totals keep if they are data");
}

}  // namespace tessera::datasets
