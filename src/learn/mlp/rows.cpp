#include "learn/mlp/rows.hpp"

#include <cstring>
#include <numeric>

namespace tessera::mlp {
namespace {

template <class T>
void append_bytes(std::string& to, std::span<const T> values) {
  to.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

template <class T>
std::vector<T> values_in(const std::string& bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  std::ranges::copy(bytes, reinterpret_cast<char*>(values.data()));
  return values;
}

// A network reads whole vectors of rows, and so a few past the last.
const std::size_t spare_rows = kernel::padded(1);

}  // namespace

void add_over_ranks(Cluster& cluster, std::span<ExactSum> sums) {
  ExactSum::merge(sums, [&](std::vector<std::int64_t>& digits) {
    cluster.all_reduce(host_view(digits), Reduction::sum);
  });
}

template <class T>
SpreadRows<T>::SpreadRows(Context& context, int pitch, std::size_t most, bool is_weighted)
    : context_(context),
      pitch_(pitch),
      label_pitch_(is_weighted ? 2 : 1),
      values_(context.device(), (most + spare_rows) * pitch) {}

template <class T>
void SpreadRows<T>::add(std::uint64_t first_row, const std::vector<T>& values,
                        const std::vector<T>& labels) {
  if (labels.empty()) return;
  runs_.push_back({static_cast<std::int64_t>(first_row), std::ssize(labels) / label_pitch(),
                   context_.cluster().rank(), static_cast<std::int64_t>(own_rows())});
  context_.device().copy(values_.view().slice(own_rows() * pitch_, values.size()),
                         host_view(values));
  own_labels_.insert(own_labels_.end(), labels.begin(), labels.end());
}

template <class T>
void SpreadRows<T>::complete() {
  context_.device().zero(values_.view().slice(own_rows() * pitch_, spare_rows * pitch_));
  labels_ = {context_.device(), own_labels_};
  std::string own, all;
  append_bytes<Run>(own, runs_);
  for (const std::string& theirs : context_.cluster().all_gather(own)) all += theirs;
  runs_ = values_in<Run>(all);
  std::ranges::stable_sort(runs_, {}, &Run::first);
  for (Run& run : runs_) run.first = std::exchange(count_, count_ + run.count);
  weight_ = static_cast<double>(count_);
  if (label_pitch_ == 1) return;
  ExactSum total;
  for (std::size_t row = 0; row < own_rows(); ++row) total.add(own_labels_[2 * row + 1]);
  add_over_ranks(context_.cluster(), {&total, 1});
  weight_ = total.value();
}

// The answer has the rows, and then their labels.
template <class T>
std::string SpreadRows<T>::rows_for(const std::string& request) {
  const kernels::Device& device = context_.device();
  const std::vector<int> places = values_in<int>(request);
  const View<T> rows = room_in(sent_, device, places.size() * pitch_);
  const auto pitch = static_cast<int>(pitch_);
  kernel::for_each(
      device, static_cast<int>(places.size()), pitch,
      kernel::Gather<T>{
          {values_.data(), pitch}, upload_to(asked_, device, places), {rows.data, pitch}});
  std::vector<T> answer(rows.size + places.size() * label_pitch_);
  device.copy(host_view(answer), rows);
  for (std::size_t i = 0; i < places.size(); ++i)
    std::copy_n(&own_labels_[places[i] * label_pitch_], label_pitch_,
                &answer[rows.size + i * label_pitch_]);
  std::string bytes;
  append_bytes<T>(bytes, answer);
  return bytes;
}

template <class T>
typename SpreadRows<T>::OnDevice SpreadRows<T>::fetch(std::span<std::int64_t> numbers) {
  Cluster& cluster = context_.cluster();
  if (cluster.size() == 1) return {values_.data(), labels_.data()};
  std::vector<int> ranks(cluster.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  std::vector<std::string> outgoing(ranks.size()), incoming(ranks.size());
  std::vector<std::vector<std::size_t>> places(ranks.size());
  for (std::size_t at = 0; at < numbers.size(); ++at) {
    const Run& run = *(std::ranges::upper_bound(runs_, numbers[at], {}, &Run::first) - 1);
    append_bytes<int>(outgoing[run.rank],
                      std::array{static_cast<int>(run.place + numbers[at] - run.first)});
    places[run.rank].push_back(at);
    numbers[at] = static_cast<std::int64_t>(at);
  }
  cluster.exchange(ranks, outgoing, ranks, incoming);
  for (const int rank : ranks) outgoing[rank] = rows_for(incoming[rank]);
  cluster.exchange(ranks, outgoing, ranks, incoming);

  std::vector<T> values((numbers.size() + spare_rows) * pitch_),
      labels(numbers.size() * label_pitch_);
  for (const int rank : ranks) {
    const char* next = incoming[rank].data();
    const auto take = [&](T* to, std::size_t count) {
      std::memcpy(to, std::exchange(next, next + count * sizeof(T)), count * sizeof(T));
    };
    for (const std::size_t at : places[rank]) take(&values[at * pitch_], pitch_);
    for (const std::size_t at : places[rank]) take(&labels[at * label_pitch_], label_pitch_);
  }
  return {upload_to(fetched_values_, context_.device(), values),
          upload_to(fetched_labels_, context_.device(), labels)};
}

template <class T>
double SpreadRows<T>::mean_loss(const kernel::Net<T>& net, kernel::Loss loss) const {
  ExactSum total;
  for (std::size_t first = 0; first < own_rows(); first += net.capacity()) {
    const auto count = static_cast<int>(std::min<std::size_t>(net.capacity(), own_rows() - first));
    for (const T one :
         net.losses(values_.data() + first * pitch_, labels_.data() + first * label_pitch_, count,
                    loss, label_pitch()))
      total.add(one);
  }
  add_over_ranks(context_.cluster(), {&total, 1});
  return total.value() / weight_;
}

template <class T>
PredictedRows SpreadRows<T>::predict(const kernel::Net<T>& net, const Perceptron& shape) const {
  PredictedRows found;
  std::vector<double>& scores = found.predictions.scores;
  for (std::size_t first = 0; first < own_rows(); first += net.capacity()) {
    const auto count = static_cast<int>(std::min<std::size_t>(net.capacity(), own_rows() - first));
    std::ranges::copy(net.outputs(values_.data() + first * pitch_, count),
                      std::back_inserter(scores));
  }
  const std::size_t width = net.stages().back().outputs;
  const auto unscaled = [&](double value) {
    return shape.label.centre + value * shape.label.scale;
  };
  for (std::size_t row = 0; row < own_rows(); ++row) {
    const auto own = std::span(scores).subspan(row * width, width);
    found.truths.push_back(unscaled(own_labels_[row * label_pitch_]));
    found.predictions.values.push_back(
        shape.target.is_regression()
            ? unscaled(own[0])
            : static_cast<double>(std::ranges::max_element(own) - own.begin()));
  }
  return found;
}

template class SpreadRows<float>;
template class SpreadRows<double>;

}  // namespace tessera::mlp
