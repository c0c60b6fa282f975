#include "learn/mlp/data.hpp"

namespace tessera::mlp {

using datasets::Batch;
using datasets::Part;

namespace {

Perceptron start_model_of(const Parameters& given) {
  if (given.start_model.empty()) return {};
  Perceptron earlier = read_perceptron(given.start_model);
  given.require_same_shape(earlier);
  return earlier;
}

}  // namespace

Data::Data(Context& context, Parameters& given)
    : perceptron(start_model_of(given)),
      rows(context, given, {given.start_model.empty() ? nullptr : &perceptron.schema}),
      context_(context) {
  const datasets::Table& table = rows.table();
  given.complete(table.rows());
  rows.split(given.stopping.fraction(), *given.seed);
  rows.check_holdout();
  max_kept_out_ = std::llround(static_cast<double>(table.rows()) * given.stopping.fraction());
  const datasets::Profile profile = rows.profile(datasets::Samples::none);
  training_rows = static_cast<std::int64_t>(profile.rows);
  if (given.start_model.empty()) fit(profile, given);
  if (training_rows == 0)
    throw InputError(table.path() + ": no row with a label is left for training");
  for (std::size_t i = 0; i < perceptron.ranges.size(); ++i) {
    if (table.schema().features[i].kind == datasets::Column::Kind::number)
      perceptron.ranges[i] = {std::min(perceptron.ranges[i][0], profile.features[i].least),
                              std::max(perceptron.ranges[i][1], profile.features[i].most)};
  }
  rows.open_tests(perceptron.schema);
}

void Data::fit(const datasets::Profile& profile, const Parameters& given) {
  const datasets::Table& table = rows.table();
  std::vector<std::string> notices;
  perceptron.schema = table.schema();
  perceptron.target = rows.fit_target(profile, given.task);
  perceptron.encoder = NumericEncoder::fit(table, profile, notices);
  rows.tell(notices);
  for (const datasets::ColumnProfile& column : profile.features)
    perceptron.ranges.push_back(column.range());
  if (const datasets::Target& target = perceptron.target; target.is_regression()) {
    perceptron.label.centre = static_cast<float>(target.least / 2 + target.most / 2);
    perceptron.label.scale = static_cast<float>(target.most / 2 - target.least / 2);
    if (!std::isnormal(perceptron.label.scale) || !std::isfinite(perceptron.label.centre))
      throw InputError(table.path() + ": the labels are beyond single precision; rescale them");
  }
  if (*given.standardizes) standardize();
}

void Data::visit(Part part,
                 const std::function<void(const Batch&, std::size_t, double)>& look) const {
  const datasets::Table& table = rows.table();
  datasets::Truth truth_of(perceptron.target, table);
  table.read_own_together(1, [&](const Batch& batch, int /*worker*/) {
    for (std::size_t row = 0; row < batch.rows; ++row) {
      if (rows.partition()(batch.first_row + row) != part) continue;
      const double label = truth_of(batch.labels[row], batch.places[row]);
      if (label == datasets::Truth::unseen && !perceptron.target.is_regression() &&
          !perceptron.network.layers.empty())
        throw truth_of.no_such_class(batch.labels[row], batch.places[row]);
      if (!std::isnan(label)) look(batch, row, label);
    }
  });
}

// It sums the range-scaled inputs, which cannot cancel badly. A missing cell is then 0.
void Data::standardize() {
  std::vector<EncodedInput>& inputs = perceptron.encoder.inputs;
  std::vector<double> encoded;
  std::vector<std::size_t> scaled;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].category && inputs[i].scale != 0) scaled.push_back(i);
  }
  // Each input, and then the label, has a sum and a sum of squares.
  std::vector<ExactSum> sums(2 * scaled.size() + 2);
  std::vector<std::int64_t> counts(scaled.size() + 1);
  const auto add = [&](std::size_t place, double value) {
    ++counts[place];
    if (value == 0) return;
    sums[2 * place].add(value);
    sums[2 * place + 1].add(value * value);
  };
  visit(Part::training, [&](const Batch& batch, std::size_t row, double label) {
    add(scaled.size(), (label - perceptron.label.centre) / perceptron.label.scale);
    encoded.clear();
    perceptron.encoder.append(batch, row, inputs.size() + 1, encoded);
    for (std::size_t place = 0; place < scaled.size(); ++place) {
      const std::size_t i = scaled[place];
      if (encoded[i] != 0 || !std::isnan(batch.cell(row, inputs[i].column))) add(place, encoded[i]);
    }
  });
  add_over_ranks(context_.cluster(), sums);
  context_.cluster().all_reduce(host_view(counts), Reduction::sum);
  const auto mean_and_spread = [&](std::size_t place) {
    const auto count = static_cast<double>(counts[place]);
    const double mean = sums[2 * place].value() / count;
    return std::pair(mean,
                     std::sqrt(std::max(sums[2 * place + 1].value() / count - mean * mean, 0.0)));
  };
  for (std::size_t place = 0; place < scaled.size(); ++place) {
    EncodedInput& input = inputs[scaled[place]];
    const auto [mean, spread] = mean_and_spread(place);
    set_scale(input, input.centre + mean / input.scale, spread / input.scale);
  }
  if (!perceptron.target.is_regression() || rows.table().is_first_revision()) return;
  auto& label = perceptron.label;
  const auto [mean, spread] = mean_and_spread(scaled.size());
  label.centre = static_cast<float>(label.centre + mean * label.scale);
  label.scale = static_cast<float>(label.scale * spread);
}

template <class T>
SpreadRows<T> Data::load(Part part) const {
  const int pitch = kernel::Stage{static_cast<int>(perceptron.encoder.inputs.size())}.pitch();
  const std::uint64_t most = part == Part::training ? training_rows : max_kept_out_;
  SpreadRows<T> loaded(context_, pitch, std::min(most, rows.table().own_rows()));
  std::vector<T> values, labels;  // These wait to be copied to the device.
  std::uint64_t first_row = 0;
  const auto flush = [&] {
    loaded.add(first_row, values, labels);
    values.clear();
    labels.clear();
  };
  const auto take = [&](const Batch& batch, std::size_t row, double label) {
    if (batch.first_row != first_row || values.size() >= 1 << 20) flush();
    first_row = batch.first_row;
    if (!perceptron.encoder.append(batch, row, pitch, values))
      throw InputError(rows.table().where(batch.places[row]) +
                       ": a cell is infinite, or far beyond the others");
    labels.push_back(static_cast<T>((label - perceptron.label.centre) / perceptron.label.scale));
  };
  if (most > 0) visit(part, take);
  flush();
  loaded.complete();
  return loaded;
}

template SpreadRows<float> Data::load(Part) const;
template SpreadRows<double> Data::load(Part) const;

}  // namespace tessera::mlp
