#include "mpi/stealing.hpp"

#include <algorithm>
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

std::optional<MPI_Status> probe(const Link& link, int tag) {
  int found = 0;
  MPI_Status status{};
  check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, tag, link.stealing, &found, &status), "looking for work");
  return found != 0 ? std::optional(status) : std::nullopt;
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
  MPI_Request barrier = MPI_REQUEST_NULL;
  check_mpi(MPI_Ibarrier(cluster_.link()->stealing, &barrier), "landing work");
  cluster_.wait_until([&] {
    answer(refuse);
    return completed(barrier) && sending_.empty();
  });
  return work;
}

void WorkStealing::send(int to, int tag, Work work) {
  Transfer& message = sending_.emplace_back(Transfer{MPI_REQUEST_NULL, std::move(work)});
  cluster_.count_message(message.words.size() * sizeof(std::uint64_t), tag == request_tag);
  check_mpi(MPI_Isend(message.words.data(), static_cast<int>(message.words.size()), MPI_UINT64_T,
                      to, tag, cluster_.link()->stealing, &message.request),
            "sending work");
}

void WorkStealing::answer(const std::function<Work()>& give) {
  // A refused thief may be back at once, so the number of answers is bounded.
  for (int answered = 0; answered < cluster_.size(); ++answered) {
    // A probe that finds nothing takes in new messages, which only the next one sees.
    auto request = probe(*cluster_.link(), request_tag);
    if (!request) request = probe(*cluster_.link(), request_tag);
    if (!request) break;
    since_request_.lap();
    std::uint64_t round = 0;
    check_mpi(MPI_Recv(&round, 1, MPI_UINT64_T, request->MPI_SOURCE, request_tag,
                       cluster_.link()->stealing, MPI_STATUS_IGNORE),
              "taking a request");
    send(request->MPI_SOURCE, answer_tag, round == round_ ? give() : Work{});
  }
  sending_.remove_if([](Transfer& message) { return completed(message.request); });
}

WorkStealing::Work WorkStealing::receive() {
  if (asking_ && receiving_.empty()) {
    if (const auto offer = probe(*cluster_.link(), answer_tag)) {
      int count = 0;
      check_mpi(MPI_Get_count(&*offer, MPI_UINT64_T, &count), "taking work");
      Transfer& message = receiving_.emplace_back(Transfer{MPI_REQUEST_NULL, Work(count)});
      check_mpi(MPI_Irecv(message.words.data(), count, MPI_UINT64_T, offer->MPI_SOURCE, answer_tag,
                          cluster_.link()->stealing, &message.request),
                "taking work");
    }
  }
  if (receiving_.empty() || !completed(receiving_.front().request)) return {};
  Work work = std::move(receiving_.front().words);
  receiving_.clear();
  asking_ = false;
  return work;
}

}  // namespace tessera
