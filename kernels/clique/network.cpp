#include "kernels/clique/network.hpp"

#include <bit>

#include "kernels/clique/rule.hpp"

namespace tessera::kernels::clique {

Network::Network(const Device& device, const std::vector<int>& starts)
    : device_(device),
      fanals_(starts.back()),
      bits_(device, static_cast<std::size_t>(fanals_) * words_for(fanals_)),
      starts_(device, starts) {
  std::vector<int> cluster_of;
  for (std::size_t cluster = 0; cluster + 1 < starts.size(); ++cluster)
    cluster_of.resize(starts[cluster + 1], static_cast<int>(cluster));
  cluster_of_ = {device, cluster_of};
  device.zero(bits_.view());
}

Links Network::links() const {
  return {bits_.data(), words_for(fanals_), static_cast<int>(starts_.size()) - 1, starts_.data(),
          cluster_of_.data()};
}

void Network::store(const Messages& messages) {
  run_tasks(device_, Teams::for_tasks(device_, 1), static_cast<long long>(messages.size()),
            Store{links(), upload_to(message_starts_, device_, messages.starts),
                  upload_to(message_fanals_, device_, messages.fanals)});
}

Endings Network::recall(const Messages& queries, const Method& method, std::uint64_t first_query) {
  const std::size_t count = queries.size();
  const Links all = links();
  const std::size_t scratch_words =
      all.words * (rows_beside_planes + std::bit_width(0U + fanals_ + method.gamma + 1));
  Teams teams = Teams::for_tasks(device_, all.words, 8 * scratch_words + 4 * fanals_);
  teams.count = static_cast<int>(std::clamp<std::size_t>(count, 1, teams.count));
  // An ending after the last counts the pool, so that one copy brings both.
  const View<Ending> endings = room_in(endings_, device_, count + 1);
  Recall step{all,
              method,
              first_query,
              upload_to(message_starts_, device_, queries.starts),
              upload_to(message_fanals_, device_, queries.fanals),
              room_in(scratch_, device_, teams.count * scratch_words).data,
              scratch_words,
              room_in(lists_, device_, std::size_t{1} * teams.count * fanals_).data,
              endings.data,
              &endings.data[count].first,
              nullptr,
              0};
  for (std::size_t needed = 4 * count * all.clusters;;) {
    step.pool = room_in(pool_, device_, needed).data;
    step.pool_size = static_cast<long long>(pool_.size());
    device_.zero(endings.slice(count, 1));
    run_tasks(device_, teams, static_cast<long long>(count), step);
    std::vector<Ending> found = device_.download(endings);
    needed = found.back().first;
    found.pop_back();
    if (needed <= pool_.size())
      return {std::move(found), device_.download(pool_.view().slice(0, needed))};
  }
}

}  // namespace tessera::kernels::clique
