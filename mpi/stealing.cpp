#include "mpi/stealing.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "mpi/link.hpp"

namespace tessera {
namespace {

constexpr int request_tag = 1;
constexpr int answer_tag = 2;

// So many attempts go to the thief's own host for each one that may cross the network.
constexpr int attempts_within_host = 3;
// A refused thief pauses for this share of the time that it has been idle, up to so many seconds.
constexpr double pause_share = 0.125, max_pause = 0.01;

std::optional<Mpi::Envelope> probe(const Link& link, int tag) {
  return link.mpi.probe(Mpi::any_source, tag, link.stealing);
}

}  // namespace

WorkStealing::WorkStealing(Cluster& cluster) : cluster_(cluster), victims_(cluster.rank() + 1) {}

WorkStealing::~WorkStealing() {
  if (cluster_.link() == nullptr) return;
  cluster_.link()->abandon(sending_);
  cluster_.link()->abandon(receiving_);
}

WorkStealing::Work WorkStealing::exchange(bool wants_work, const std::function<Work()>& give) {
  if (cluster_.size() == 1) return {};
  answer(give);
  Work work = receive();
  if (!wants_work || !work.empty()) {
    attempts_ = 0;
  } else if (!asking_ && is_time_to_ask()) {
    if (attempts_ == 0) since_first_attempt_.lap();
    since_attempt_.lap();
    send(choose_victim(), request_tag, {round_});
    ++attempts_;
    asking_ = true;
  }
  return work;
}

bool WorkStealing::is_in_demand() const {
  constexpr double demand_seconds = 0.01;
  return cluster_.size() > 1 &&
         std::min(since_request_.seconds(), since_attempt_.seconds()) < demand_seconds;
}

bool WorkStealing::is_time_to_ask() const {
  return attempts_ == 0 || since_attempt_.seconds() >=
                               std::min(pause_share * since_first_attempt_.seconds(), max_pause);
}

int WorkStealing::choose_victim() {
  const auto other_than = [&](int own, int count) {
    return (own + std::uniform_int_distribution(1, count - 1)(victims_)) % count;
  };
  const std::vector<int>& neighbours = cluster_.neighbours();
  const auto count = static_cast<int>(neighbours.size());
  const int nearby = std::min(count - 1, attempts_within_host);
  if (std::cmp_equal(attempts_ % (nearby + 1), nearby))
    return other_than(cluster_.rank(), cluster_.size());
  const auto place = std::ranges::find(neighbours, cluster_.rank()) - neighbours.begin();
  return neighbours[other_than(static_cast<int>(place), count)];
}

// A rank enters the barrier once its own request is answered, and goes on refusing others until
// the barrier opens, which shows that every request has been answered.
WorkStealing::Work WorkStealing::land() {
  if (cluster_.size() == 1) return {};
  const auto refuse = [] { return Work{}; };
  Work work;
  cluster_.wait_until([&] {
    work = exchange(false, refuse);
    return !asking_;
  });
  const Link& link = *cluster_.link();
  Mpi::Request barrier = link.mpi.barrier(link.stealing);
  cluster_.wait_until([&] {
    answer(refuse);
    return link.mpi.test(barrier) && sending_.empty();
  });
  return work;
}

void WorkStealing::send(int to, int tag, Work work) {
  Transfer& message = sending_.emplace_back(Transfer{{}, std::move(work)});
  cluster_.count_message(message.words.size() * sizeof(std::uint64_t), tag == request_tag);
  const Link& link = *cluster_.link();
  message.request = link.mpi.send(host_view(message.words), to, tag, link.stealing);
}

void WorkStealing::answer(const std::function<Work()>& give) {
  const Link& link = *cluster_.link();
  // A refused thief may be back at once, so the number of answers is bounded.
  for (int answered = 0; answered < cluster_.size(); ++answered) {
    // A probe that finds nothing takes in new messages, which only the next one sees.
    auto request = probe(link, request_tag);
    if (!request) request = probe(link, request_tag);
    if (!request) break;
    since_request_.lap();
    std::array<std::uint64_t, 1> round{};
    link.mpi.wait(link.mpi.receive(host_view(round), request->source, request_tag, link.stealing));
    send(request->source, answer_tag, round[0] == round_ ? give() : Work{});
  }
  sending_.remove_if([&](Transfer& message) { return link.mpi.test(message.request); });
}

WorkStealing::Work WorkStealing::receive() {
  const Link& link = *cluster_.link();
  if (asking_ && receiving_.empty()) {
    if (const auto offer = probe(link, answer_tag)) {
      Transfer& message =
          receiving_.emplace_back(Transfer{{}, Work(offer->bytes / sizeof(std::uint64_t))});
      message.request =
          link.mpi.receive(host_view(message.words), offer->source, answer_tag, link.stealing);
    }
  }
  if (receiving_.empty() || !link.mpi.test(receiving_.front().request)) return {};
  Work work = std::move(receiving_.front().words);
  receiving_.clear();
  asking_ = false;
  return work;
}

}  // namespace tessera
