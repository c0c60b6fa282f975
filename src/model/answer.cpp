#include "model/answer.hpp"

#include <array>

namespace tessera {
namespace {

template <class T>
void send(Cluster& cluster, std::vector<T>& values, int from) {
  std::array<std::uint64_t, 1> size{values.size()};
  cluster.broadcast(host_view(size), from);
  values.resize(size[0]);
  cluster.broadcast(host_view(values), from);
}

}  // namespace

void answer_table(Cluster& cluster, Model& model, const datasets::Table& table, bool with_scores,
                  const std::function<void(const Answered&)>& take) {
  // In each round, every rank that still has a batch hands it in.
  std::size_t handed_in = 0;
  const auto round = [&](Answered own) {
    Answered other;
    for (int rank = 0; rank < cluster.size() && handed_in < table.batches(); ++rank, ++handed_in) {
      Answered& batch = rank == cluster.rank() ? own : other;
      for (auto* values : {&batch.answers.values, &batch.answers.scores, &batch.labels})
        send(cluster, *values, rank);
      send(cluster, batch.places, rank);
      if (cluster.is_root()) take(batch);
    }
  };
  table.read_share([&](const datasets::Batch& batch) {
    round({model.predict(batch, with_scores), batch.labels, batch.places});
  });
  round({});
}

}  // namespace tessera
