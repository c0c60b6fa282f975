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
SpreadRows<T>::SpreadRows(Context& context, int pitch, std::size_t most)
    : context_(context), pitch_(pitch), values_(context.device(), (most + spare_rows) * pitch) {}

template <class T>
void SpreadRows<T>::add(std::uint64_t first_row, const std::vector<T>& values,
                        const std::vector<T>& labels) {
  if (labels.empty()) return;
  runs_.push_back({static_cast<std::int64_t>(first_row), std::ssize(labels),
                   context_.cluster().rank(), std::ssize(own_labels_)});
  context_.device().copy(values_.view().slice(own_labels_.size() * pitch_, values.size()),
                         host_view(values));
  own_labels_.insert(own_labels_.end(), labels.begin(), labels.end());
}

template <class T>
void SpreadRows<T>::complete() {
  context_.device().zero(values_.view().slice(own_labels_.size() * pitch_, spare_rows * pitch_));
  labels_ = {context_.device(), own_labels_};
  std::string own, all;
  append_bytes<Run>(own, runs_);
  for (const std::string& theirs : context_.cluster().all_gather(own)) all += theirs;
  runs_ = values_in<Run>(all);
  std::ranges::stable_sort(runs_, {}, &Run::first);
  for (Run& run : runs_) run.first = std::exchange(count_, count_ + run.count);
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
  std::vector<T> answer(rows.size + places.size());
  device.copy(host_view(answer), rows);
  for (std::size_t i = 0; i < places.size(); ++i) answer[rows.size + i] = own_labels_[places[i]];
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

  std::vector<T> values((numbers.size() + spare_rows) * pitch_), labels(numbers.size());
  for (const int rank : ranks) {
    const char* next = incoming[rank].data();
    const auto take = [&](T* to, std::size_t count) {
      std::memcpy(to, std::exchange(next, next + count * sizeof(T)), count * sizeof(T));
    };
    for (const std::size_t at : places[rank]) take(&values[at * pitch_], pitch_);
    for (const std::size_t at : places[rank]) take(&labels[at], 1);
  }
  return {upload_to(fetched_values_, context_.device(), values),
          upload_to(fetched_labels_, context_.device(), labels)};
}

template <class T>
double SpreadRows<T>::mean_loss(const kernel::Net<T>& net, kernel::Loss loss) const {
  ExactSum total;
  for (std::size_t first = 0; first < labels_.size(); first += net.capacity()) {
    const auto count =
        static_cast<int>(std::min<std::size_t>(net.capacity(), labels_.size() - first));
    for (const T one :
         net.losses(values_.data() + first * pitch_, labels_.data() + first, count, loss))
      total.add(one);
  }
  add_over_ranks(context_.cluster(), {&total, 1});
  return total.value() / static_cast<double>(count_);
}

template class SpreadRows<float>;
template class SpreadRows<double>;

}  // namespace tessera::mlp
