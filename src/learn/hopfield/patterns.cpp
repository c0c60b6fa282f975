#include "learn/hopfield/patterns.hpp"

#include <fmt/core.h>

#include "core/digest.hpp"
#include "core/text.hpp"
#include "learn/predict.hpp"
#include "store/damage.hpp"
#include "store/padded.hpp"

namespace tessera::hopfield {
namespace {

using kernels::words_for;

// Beta is this over the variance, so the nearest pattern wins as far as floats tell them apart.
constexpr double usual_sharpness = 1e12;
constexpr double usual_tolerance = 1e-4;  // It is relative to a column's mean deviation.

// The record `network`.
struct StoredOutline {
  void fields(Archive& a) {
    outline.fields(a);
    a("unit", unit);
  }
  Outline outline;
  decltype(kernel::Weights::unit) unit;
};

void append_row(const datasets::Table& table, const datasets::Batch& batch, std::size_t row,
                Patterns& to) {
  const Outline& outline = to.outline;
  std::vector<double> cells(batch.width);
  batch.visit(row, [&](std::size_t column, double value) { cells[column] = value; });
  const std::size_t first = to.bits.size();
  if (!outline.is_modern()) to.bits.resize(first + words_for(outline.neurons()));
  for (int i = 0; i < outline.neurons(); ++i) {
    const auto refuse = [&](const std::string& why) {
      const datasets::Column& column = outline.schema.features[i];
      return InputError(fmt::format("{}: {} is {}, {}", table.where(batch.places[row]),
                                    quoted_text(column.name), column.spell(cells[i]), why));
    };
    if (std::isnan(cells[i]))
      throw refuse("but a pattern must be whole; only probes may have gaps");
    if (std::abs(cells[i]) > largest_real) throw refuse("which is too large; rescale the table");
    if (outline.is_modern()) {
      to.reals.push_back(static_cast<float>(cells[i]));
      continue;
    }
    if (!outline.threshold && cells[i] != outline.low && cells[i] != outline.high)
      throw refuse(fmt::format(
          "but --rule {} takes two values, and the table has {} and {} too; give --binarize "
          "THRESHOLD or --rule modern, or name a column of labels with --label",
          name_of(outline.rule), outline.low, outline.high));
    if (outline.is_set(cells[i])) to.bits[first + i / 64] |= kernels::bit_of(i);
  }
}

double total_variance(const std::vector<float>& reals, std::size_t width) {
  const std::size_t rows = reals.size() / width;
  std::vector<double> sums(width);
  for (std::size_t at = 0; at < reals.size(); ++at) sums[at % width] += reals[at];
  double squares = 0;
  for (std::size_t at = 0; at < reals.size(); ++at) {
    const double off = reals[at] - sums[at % width] / static_cast<double>(rows);
    squares += off * off;
  }
  return squares / static_cast<double>(rows);
}

}  // namespace

double Outline::bytes() const {
  const auto count = static_cast<double>(patterns);
  const double padded = 64.0 * words_for(neurons());
  if (is_modern()) return 12 * (count + 32) * (neurons() + 32);
  return (count + 512) * padded / 2 + (has_matrix() ? 8 * padded * neurons() : 0);
}

double Outline::cpu_seconds_per_probe() const {
  return 2e-10 * neurons() * (has_matrix() ? neurons() : static_cast<double>(patterns));
}

kernel::ModernNetwork::Settings Outline::usual_settings() const {
  const double spread = variance > 1e-24 ? variance : 1;
  return {static_cast<float>(usual_sharpness / spread),
          static_cast<float>(usual_tolerance * std::sqrt(spread / neurons())), false,
          kernel::Method{}.steps};
}

std::string Patterns::digest() const {
  return Digest()
      .add(Document::of(outline).dump())
      .add(std::span(bits))
      .add(std::span(reals))
      .add(std::span(weights.values))
      .hex();
}

Outline scan_patterns(const TrainingData& data, Rule rule, std::optional<double> threshold) {
  const datasets::Table& table = data.table();
  Outline outline{table.schema(), rule, table.rows(), HUGE_VAL, -HUGE_VAL, threshold};
  if (outline.threshold && outline.is_modern())
    throw InputError("--binarize is not for --rule modern, which takes real values");
  for (const datasets::Column& column : outline.schema.features) {
    if (column.kind == datasets::Column::Kind::text)
      throw InputError(fmt::format(
          "{}: the column {} is text, and a pattern is numbers; name it with --label or "
          "--ignore, or use train clique",
          table.path(), quoted_text(column.name)));
  }
  const datasets::Profile profile =
      data.profile(datasets::Samples::none, datasets::Unlabelled::kept);
  for (const datasets::ColumnProfile& column : profile.features) {
    outline.low = std::min(outline.low, column.least + 0.0);
    outline.high = std::max(outline.high, column.most + 0.0);
  }
  if (outline.low == outline.high)
    throw InputError(fmt::format("{}: every cell is {}, so there is no pattern to store",
                                 table.path(), outline.low));
  if (outline.threshold && (outline.is_set(outline.low) || !outline.is_set(outline.high)))
    throw InputError(fmt::format("--binarize must divide the values, which run from {} to {}",
                                 outline.low, outline.high));
  const double cells =
      static_cast<double>(outline.patterns) * (outline.rule == Rule::hebb ? outline.neurons() : 1);
  if (cells > kernel::BinaryNetwork::max_hebbian_cells)
    throw InputError(fmt::format("{} of {} are too many for --rule {}; the limit is 2^30 {}",
                                 counted(outline.patterns, "pattern"),
                                 counted(outline.neurons(), "cell"), name_of(outline.rule),
                                 outline.rule == Rule::hebb ? "cells" : "patterns"));
  return outline;
}

Patterns read_patterns(Cluster& cluster, const datasets::Table& table, Outline outline) {
  Patterns all{std::move(outline), {}, {}, {}, {}};
  Patterns own = all;
  const auto gather = [&]<class T>(std::vector<T>& to, std::vector<T>& part, int rank) {
    std::vector<T> sent = rank == cluster.rank() ? std::exchange(part, {}) : std::vector<T>();
    hand_over(cluster, sent, rank);
    to.insert(to.end(), sent.begin(), sent.end());
  };
  take_turns(
      cluster, table,
      [&](const datasets::Batch& batch) {
        for (std::size_t row = 0; row < batch.rows; ++row) append_row(table, batch, row, own);
        own.labels = batch.labels;
      },
      [&](int rank) {
        gather(all.bits, own.bits, rank);
        gather(all.reals, own.reals, rank);
        gather(all.labels, own.labels, rank);
      });
  if (all.outline.is_modern())
    all.outline.variance = total_variance(all.reals, all.outline.neurons());
  return all;
}

void write_patterns(store::Writer& file, const Patterns& patterns) {
  const Outline& outline = patterns.outline;
  const std::size_t width = outline.neurons();
  file.record("network", StoredOutline{outline, patterns.weights.unit});
  file.record("schema", outline.schema);
  if (outline.is_modern()) {
    file.add_table("patterns", width, store::Element::float32);
    for (auto row = patterns.reals.begin(); row < patterns.reals.end(); row += outline.neurons())
      file.append_reals("patterns", std::vector<double>(row, row + outline.neurons()));
  } else {
    store::write_padded(file, "patterns", patterns.bits, (width + 63) / 64,
                        words_for(outline.neurons()));
  }
  if (!patterns.labels.empty()) {
    file.add_table("labels", 1, store::Element::float64);
    file.append_reals("labels", patterns.labels);
  }
  if (!outline.has_matrix()) return;
  file.add_table("weights", width, store::Element::uint32);
  std::vector<std::uint64_t> row(width);
  for (std::size_t i = 0; i < width; ++i) {
    const int* values = &patterns.weights.values[i * 64 * words_for(outline.neurons())];
    for (std::size_t j = 0; j < width; ++j) row[j] = static_cast<std::uint32_t>(values[j]);
    file.append("weights", row);
  }
}

Outline read_outline(const store::Reader& file) {
  auto outline = file.record<Outline>("network");
  store::expect(outline.patterns > 0 && outline.low < outline.high && outline.variance >= 0);
  file.record("schema").read(outline.schema);
  return outline;
}

Patterns read_patterns(const store::Reader& file) {
  Patterns made{read_outline(file), {}, {}, {}, {}};
  const Outline& outline = made.outline;
  const std::size_t width = outline.neurons();
  if (outline.is_modern()) {
    store::require_shape(file, "patterns", {outline.patterns, width});
    const std::vector<double> reals = file.reals("patterns");
    made.reals.assign(reals.begin(), reals.end());
  } else {
    made.bits = store::read_padded(file, "patterns", {outline.patterns, (width + 63) / 64},
                                   words_for(outline.neurons()));
  }
  if (file.has("labels")) {
    store::require_shape(file, "labels", {outline.patterns, 1});
    made.labels = file.reals("labels");
  }
  if (!outline.has_matrix()) return made;
  const auto weights = store::read_padded(file, "weights", {width, width},
                                          std::size_t{64} * words_for(outline.neurons()));
  made.weights = {{weights.begin(), weights.end()}, file.record<StoredOutline>("network").unit};
  return made;
}

}  // namespace tessera::hopfield
