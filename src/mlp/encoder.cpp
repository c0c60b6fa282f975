#include "mlp/encoder.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "core/text.hpp"

namespace tessera::mlp {
namespace {

constexpr std::size_t most_categories = 256;

}  // namespace

void set_scale(Input& input, double mean, double spread) {
  input.usual = input.centre = static_cast<float>(mean);
  input.scale = spread > 0 ? static_cast<float>(1 / spread) : 0;
}

Encoder Encoder::fit(const datasets::Table& table, const datasets::Profile& profile,
                     std::vector<std::string>& notices) {
  Encoder encoder;
  bool varies = false;
  for (std::size_t i = 0; i < profile.features.size(); ++i) {
    const datasets::Column& column = table.schema().features[i];
    const datasets::ColumnProfile& seen = profile.features[i];
    varies = varies || seen.least < seen.most;
    if (column.kind == datasets::Column::Kind::number) {
      Input& input = encoder.inputs.emplace_back(Input{i});
      const bool any = seen.least <= seen.most;
      set_scale(input, any ? seen.least / 2 + seen.most / 2 : 0,
                any ? seen.most / 2 - seen.least / 2 : 0);
      if (!std::isfinite(input.centre) || !std::isfinite(input.scale))
        throw InputError(fmt::format(
            "{}: column {} is infinite, or beyond single precision; rescale it or --ignore it",
            table.path(), quoted_text(column.name)));
      continue;
    }
    for (const double category : common_values(seen, most_categories))
      encoder.inputs.push_back({i, category});
    if (seen.counts.size() > most_categories)
      notices.push_back(fmt::format("only the {} commonest categories of {} are inputs",
                                    most_categories, quoted_text(column.name)));
  }
  if (!varies)
    throw InputError(table.path() + ": no column varies, so there is nothing to learn from");
  return encoder;
}

template <class T>
bool Encoder::append(const datasets::Batch& batch, std::size_t row, std::size_t stride,
                     std::vector<T>& to) const {
  std::vector<double> dense(batch.is_sparse() ? batch.width : 0);
  if (batch.is_sparse())
    batch.visit(row, [&](std::size_t column, double cell) { dense[column] = cell; });
  const double* cells = batch.is_sparse() ? dense.data() : batch.values.data() + row * batch.width;
  to.resize(to.size() + stride);
  T* next = to.data() + to.size() - stride;
  bool finite = true;
  for (const Input& input : inputs) {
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

template bool Encoder::append(const datasets::Batch&, std::size_t, std::size_t,
                              std::vector<float>&) const;
template bool Encoder::append(const datasets::Batch&, std::size_t, std::size_t,
                              std::vector<double>&) const;

std::vector<std::string> Encoder::names(const datasets::Schema& schema) const {
  std::vector<std::string> all(inputs.size());
  std::ranges::transform(inputs, all.begin(), [&](const Input& input) {
    const datasets::Column& column = schema.features[input.column];
    return input.category ? fmt::format("{} = {}", column.name, column.spell(*input.category))
                          : column.name;
  });
  return all;
}

Json to_json(const Encoder& encoder) {
  Json json = Json::array();
  for (const Input& input : encoder.inputs) {
    json.push_back({{"column", input.column},
                    {"category", input.category ? Json(*input.category) : Json()},
                    {"usual", input.usual},
                    {"centre", input.centre},
                    {"scale", input.scale}});
  }
  return json;
}

Encoder encoder_from(const Json& json, const datasets::Schema& schema) {
  Encoder encoder;
  for (const Json& one : json) {
    Input input{one.at("column"), std::nullopt, one.at("usual"), one.at("centre"), one.at("scale")};
    if (!one.at("category").is_null()) input.category = one["category"].get<double>();
    if (input.column >= schema.features.size())
      throw std::invalid_argument("an input has no column");
    encoder.inputs.push_back(input);
  }
  return encoder;
}

}  // namespace tessera::mlp
