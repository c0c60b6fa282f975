#include "learn/mlp/data.hpp"

#include "learn/weights.hpp"

namespace tessera::mlp {

using datasets::Batch;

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
      context_(context),
      given_(given) {
  const datasets::Table& table = rows.table();
  given.complete(table.rows());
  rows.split(0, *given.seed);
  rows.check_holdout(*given.seed);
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
  if (given.is_weighted()) weigh(profile);
  perceptron.target.decision.reset();
  perceptron.history.metric = metric_of(perceptron.target);
  rows.open_other_tables(perceptron.schema, perceptron.target);
}

// The training rows' weights get a mean of 1, so that the learning rate means what it does without.
void Data::weigh(const datasets::Profile& profile) {
  class_weights_ = weights_of_classes(perceptron.target, rows.table().schema().label_column(),
                                      profile, given_.class_weights);
  heaviest_ = profile.heaviest * (class_weights_.empty() ? 1 : std::ranges::max(class_weights_));
  ExactSum total;
  visit(Set::training, [&](const Batch& batch, std::size_t row, double label) {
    total.add(weight_of_row(batch, row, label, class_weights_) / heaviest_);
  });
  add_over_ranks(context_.cluster(), {&total, 1});
  mean_weight_ = total.value() / static_cast<double>(training_rows);
}

// Nobody looks at a trial's learning curve.
bool Data::is_measured(Set set) const {
  return rows.rows_of(set) && (set == Set::validation || set == Set::training || !given_.trial ||
                               given_.trial->fold < 0);
}

double Data::measured_rows() const {
  double count = 0;
  for (const Set set : {Set::validation, Set::holdout, Set::test}) {
    if (!is_measured(set)) continue;
    const datasets::Table& table = rows.rows_of(set).value().table;
    count +=
        static_cast<double>(table.rows()) * (&table != &rows.table() ? 1
                                             : set == Set::holdout   ? given_.holdout.value_or(0)
                                                                   : given_.validation.fraction());
  }
  return count;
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

void Data::visit(Set set, const Look& look) const {
  const RowSet own = rows.rows_of(set).value();
  const bool steers = set == Set::training || set == Set::validation;
  datasets::Truth truth_of(perceptron.target, own.table);
  own.table.read_own_together(1, [&](const Batch& batch, int /*worker*/) {
    for (std::size_t row = 0; row < batch.rows; ++row) {
      if (!own.has(batch.first_row + row) || batch.is_weightless(row)) continue;
      const double label = truth_of(batch.labels[row], batch.places[row]);
      const bool is_unseen = label == datasets::Truth::unseen && !perceptron.target.is_regression();
      if (is_unseen && steers && !perceptron.network.layers.empty())
        throw truth_of.no_such_class(batch.labels[row], batch.places[row]);
      if (!std::isnan(label) && (steers || !is_unseen)) look(batch, row, label);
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
  visit(Set::training, [&](const Batch& batch, std::size_t row, double label) {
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
SpreadRows<T> Data::load(Set set) const {
  const int pitch = kernel::Stage{static_cast<int>(perceptron.encoder.inputs.size())}.pitch();
  const bool steers = set == Set::training || set == Set::validation;
  const bool is_weighted = steers && given_.is_weighted();
  if (!is_measured(set)) return {context_, pitch, 0, false};
  const RowSet own = rows.rows_of(set).value();
  std::uint64_t most = set == Set::training ? training_rows : 0;
  for (std::uint64_t row = 0; set != Set::training && row < own.table.rows(); ++row)
    most += own.has(row) ? 1 : 0;
  SpreadRows<T> loaded(context_, pitch, std::min(most, own.table.own_rows()), is_weighted);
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
    if (!perceptron.encoder.append(batch, row, pitch, values)) {
      if (steers)
        throw InputError(own.table.where(batch.places[row]) +
                         ": a cell is infinite, or far beyond the others");
      values.resize(labels.size() * pitch);
      return;
    }
    labels.push_back(static_cast<T>((label - perceptron.label.centre) / perceptron.label.scale));
    if (is_weighted)
      labels.push_back(static_cast<T>(weight_of_row(batch, row, label, class_weights_) / heaviest_ /
                                      mean_weight_));
  };
  visit(set, take);
  flush();
  loaded.complete();
  return loaded;
}

template SpreadRows<float> Data::load(Set) const;
template SpreadRows<double> Data::load(Set) const;

}  // namespace tessera::mlp
