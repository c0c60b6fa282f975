#include "learn/numeric_encoder.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace tessera {
namespace {

constexpr std::size_t max_categories = 256;

}  // namespace

void set_scale(EncodedInput& input, double mean, double spread) {
  input.usual = input.centre = static_cast<float>(mean);
  input.scale = spread > 0 ? static_cast<float>(1 / spread) : 0;
}

NumericEncoder NumericEncoder::fit(const datasets::Table& table, const datasets::Profile& profile,
                                   std::vector<std::string>& notices) {
  NumericEncoder encoder;
  bool varies = false;
  for (std::size_t i = 0; i < profile.features.size(); ++i) {
    const datasets::Column& column = table.schema().features[i];
    const datasets::ColumnProfile& seen = profile.features[i];
    varies = varies || seen.least < seen.most;
    if (column.kind == datasets::Column::Kind::number) {
      EncodedInput& input = encoder.inputs.emplace_back(EncodedInput{i});
      const bool any = seen.least <= seen.most;
      set_scale(input, any ? seen.least / 2 + seen.most / 2 : 0,
                any ? seen.most / 2 - seen.least / 2 : 0);
      if (!std::isfinite(input.centre) || !std::isfinite(input.scale))
        throw InputError(fmt::format(
            "{}: column {} is infinite, or beyond single precision; rescale it or --ignore it",
            table.path(), quoted_text(column.name)));
      continue;
    }
    for (const double category : common_values(seen, max_categories))
      encoder.inputs.push_back({i, category});
    if (seen.counts.size() > max_categories)
      notices.push_back(fmt::format("only the {} commonest categories of {} are inputs",
                                    max_categories, quoted_text(column.name)));
  }
  if (!varies)
    throw InputError(table.path() + ": no column varies, so there is nothing to learn from");
  return encoder;
}

template <class T>
bool NumericEncoder::append(const datasets::Batch& batch, std::size_t row, std::size_t stride,
                            std::vector<T>& to) const {
  std::vector<double> room;
  const double* cells = batch.dense_row(row, room);
  to.resize(to.size() + stride);
  T* next = to.data() + to.size() - stride;
  bool finite = true;
  for (const EncodedInput& input : inputs) {
    const double cell = cells[input.column];
    const double value = input.category     ? (cell == input.category ? 1 : 0)
                         : std::isnan(cell) ? input.usual
                                            : cell;
    *next = static_cast<T>((value - input.centre) * input.scale);
    finite = std::isfinite(*next++) && finite;
  }
  *next = 1;
  return finite;
}

template bool NumericEncoder::append(const datasets::Batch&, std::size_t, std::size_t,
                                     std::vector<float>&) const;
template bool NumericEncoder::append(const datasets::Batch&, std::size_t, std::size_t,
                                     std::vector<double>&) const;

std::vector<std::string> NumericEncoder::names(const datasets::Schema& schema) const {
  std::vector<std::string> all(inputs.size());
  std::ranges::transform(inputs, all.begin(), [&](const EncodedInput& input) {
    const datasets::Column& column = schema.features[input.column];
    return input.category ? fmt::format("{} = {}", column.name, column.spell(*input.category))
                          : column.name;
  });
  return all;
}

}  // namespace tessera
