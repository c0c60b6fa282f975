#include "learn/art/encoder.hpp"

#include <fmt/core.h>

#include "core/parallel.hpp"
#include "core/text.hpp"

namespace tessera::art {
namespace {

using kernel::one;

constexpr std::size_t cells_in_a_part = 1 << 15;

// Fills in one level for each input.
void find_levels(const Encoder& encoder, const double* cells, unsigned* levels,
                 CellWarnings& warnings) {
  for (const Encoder::Feature& feature : encoder.features) {
    const double cell = *cells++;
    warnings.missing += std::isnan(cell) ? 1 : 0;
    if (!feature.categories.empty()) {
      warnings.unseen +=
          !std::isnan(cell) && !std::ranges::binary_search(feature.categories, cell) ? 1 : 0;
      for (const double category : feature.categories) *levels++ = cell == category ? one : 0;
    } else if (std::isnan(cell)) {
      *levels++ = encoder.binary ? 0 : one / 2;
    } else if (encoder.binary) {
      warnings.clamped += cell != 0 && cell != 1 ? 1 : 0;
      *levels++ = cell > 0.5 ? one : 0;
    } else {
      const double held = std::clamp(cell, feature.least, feature.most);
      warnings.clamped += held != cell ? 1 : 0;
      const double width = feature.most > feature.least ? feature.most - feature.least : 1;
      *levels++ = static_cast<int>((held - feature.least) / width * (2 * one) + 1) / 2;
    }
  }
}

}  // namespace

void CellWarnings::operator+=(const CellWarnings& more) {
  missing += more.missing;
  clamped += more.clamped;
  unseen += more.unseen;
}

std::vector<std::string> CellWarnings::notices(const std::string& path,
                                               const std::string& range) const {
  std::vector<std::string> found;
  const auto add = [&](std::uint64_t cells, const std::string& what) {
    if (cells > 0) found.push_back(fmt::format("{}: {}: {}", path, what, counted(cells, "cell")));
  };
  add(missing, "a missing cell counts as the middle of its range, or as none of its categories");
  add(clamped, fmt::format("a value outside {} counts as the nearer end of it", range));
  add(unseen, "a category that has no input counts as none of those that do");
  return found;
}

Encoder Encoder::fit(const datasets::Table& table, const datasets::Profile& profile,
                     const Settings& settings) {
  const std::vector<datasets::Column>& columns = table.schema().features;
  const std::size_t numbers =
      std::ranges::count(columns, datasets::Column::Kind::number, &datasets::Column::kind);
  if (settings.domain.size() > 1 && settings.domain.size() != numbers)
    throw InputError(fmt::format("--domain has {} ranges, and {} has {} of numbers",
                                 settings.domain.size(), table.path(), counted(numbers, "column")));
  Encoder made{{}, settings.complements, settings.binary};
  std::size_t ranges_used = 0;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const datasets::ColumnProfile& found = profile.features[i];
    const auto refuse = [&](const std::string& why) {
      return InputError(
          fmt::format("{}: the column {} {}", table.path(), quoted_text(columns[i].name), why));
    };
    Feature& feature = made.features.emplace_back();
    if (columns[i].kind != datasets::Column::Kind::number) {
      feature.categories = datasets::common_values(found, found.counts.size());
    } else if (settings.binary) {
      if (!found.only_bits)
        throw refuse(
            "has values other than 0 and 1; use --variant fuzzy, or name it with --categorical");
      feature.most = 1;
    } else if (!settings.domain.empty()) {
      const auto& range = settings.domain[ranges_used++ % settings.domain.size()];
      feature = {range[0], range[1]};
    } else if (found.least <= found.most) {
      if (!std::isfinite(found.most - found.least))
        throw refuse("has no finite range; give one with --domain");
      feature = {found.least + 0.0, found.most + 0.0};
    }
  }
  if (const std::size_t inputs = made.inputs(); inputs > kernel::max_inputs)
    throw InputError(
        fmt::format("{} makes {} inputs, one for each column of numbers and each category, and the "
                    "limit is {}; leave columns out with --ignore",
                    table.path(), format_count(inputs), format_count(kernel::max_inputs)));
  return made;
}

int Encoder::inputs() const {
  std::size_t count = 0;
  for (const Feature& feature : features)
    count += std::max<std::size_t>(feature.categories.size(), 1);
  return static_cast<int>(count);
}

CellWarnings Encoder::append(const datasets::Batch& batch, std::span<const std::uint32_t> rows,
                             int threads, kernel::RowStore& to) const {
  const std::size_t first = to.sizes.size();
  const std::size_t count = inputs();
  const std::size_t pairs = width();
  to.pairs.resize((first + rows.size()) * pairs, kernel::zeros);
  to.sizes.resize(first + rows.size());
  to.labels.resize(first + rows.size());
  const std::size_t part_rows = cells_in_a_part / (count + 1) + 1;
  std::vector<CellWarnings> of_parts((rows.size() + part_rows - 1) / part_rows);
  parallel_for(threads, of_parts.size(), [&](std::size_t part) {
    std::vector<double> dense;
    std::vector<unsigned> levels(count + 1);
    CellWarnings warnings;
    for (std::size_t k = part * part_rows; k < std::min(rows.size(), (part + 1) * part_rows); ++k) {
      find_levels(*this, batch.dense_row(rows[k], dense), levels.data(), warnings);
      kernel::Pair* row = &to.pairs[(first + k) * pairs];
      int size = 0;
      for (std::size_t i = 0; i < (complements ? count : (count + 1) / 2); ++i) {
        row[i] = complements ? kernel::pair_of(levels[i], one - levels[i])
                             : kernel::pair_of(levels[2 * i], levels[2 * i + 1]);
        size += kernel::size_of(row[i]);
      }
      to.sizes[first + k] = size;
    }
    of_parts[part] = warnings;
  });
  CellWarnings all;
  for (const CellWarnings& warnings : of_parts) all += warnings;
  return all;
}

}  // namespace tessera::art
