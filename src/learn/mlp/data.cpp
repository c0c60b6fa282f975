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
  table.read_all([&](const Batch& batch) {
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
  std::vector<std::array<double, 3>> sums(inputs.size());
  double count = 0, label_sum = 0, label_squares = 0;
  visit(Part::training, [&](const Batch& batch, std::size_t row, double label) {
    const double scaled = (label - perceptron.label.centre) / perceptron.label.scale;
    ++count;
    label_sum += scaled;
    label_squares += scaled * scaled;
    encoded.clear();
    perceptron.encoder.append(batch, row, inputs.size() + 1, encoded);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (encoded[i] != 0 || !std::isnan(batch.cell(row, inputs[i].column)))
        sums[i] = {sums[i][0] + 1, sums[i][1] + encoded[i], sums[i][2] + encoded[i] * encoded[i]};
    }
  });
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].category || inputs[i].scale == 0) continue;
    const double mean = sums[i][1] / sums[i][0];
    const double spread = std::sqrt(std::max(sums[i][2] / sums[i][0] - mean * mean, 0.0));
    set_scale(inputs[i], inputs[i].centre + mean / inputs[i].scale, spread / inputs[i].scale);
  }
  if (!perceptron.target.is_regression() || rows.table().is_first_revision()) return;
  auto& label = perceptron.label;
  const double mean = label_sum / count;
  label.centre = static_cast<float>(label.centre + mean * label.scale);
  label.scale = static_cast<float>(label.scale * std::sqrt(label_squares / count - mean * mean));
}

template <class T>
kernel::Rows<T> Data::load(Part part) const {
  const Cluster& cluster = context_.cluster();
  const int stride = kernel::stride_for(static_cast<int>(perceptron.encoder.inputs.size()));
  const std::int64_t most = part == Part::training ? training_rows : max_kept_out_;
  kernels::Buffer<T> all(context_.device(), (most / cluster.size() + 1) * stride);
  std::vector<T> values;  // These wait to be copied to the device.
  std::vector<T> labels;
  const auto flush = [&] {
    context_.device().copy(all.view().slice(labels.size() * stride - values.size(), values.size()),
                           host_view(values));
    values.clear();
  };
  std::int64_t number = 0;
  visit(part, [&](const Batch& batch, std::size_t row, double label) {
    if (number++ % cluster.size() != cluster.rank()) return;
    if (!perceptron.encoder.append(batch, row, stride, values))
      throw InputError(rows.table().where(batch.places[row]) +
                       ": a cell is infinite, or far beyond the others");
    labels.push_back(static_cast<T>((label - perceptron.label.centre) / perceptron.label.scale));
    if (values.size() >= 1 << 20) flush();
  });
  flush();
  return {std::move(all), {context_.device(), labels}, stride};
}

template kernel::Rows<float> Data::load(Part) const;
template kernel::Rows<double> Data::load(Part) const;

}  // namespace tessera::mlp
