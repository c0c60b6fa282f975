#include "mpi/cluster.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <numeric>
#include <thread>
#include <tuple>

#include "core/text.hpp"
#include "mpi/link.hpp"
#include "mpi/loader.hpp"

namespace tessera {
namespace {

void wait_for(Cluster& cluster, Mpi::Request request, std::size_t bytes = 0) {
  cluster.wait_until([&] { return cluster.link()->mpi.test(request); }, bytes);
}

// Drops the completed requests from the end, and returns whether none is left.
bool test_all(const Mpi& mpi, std::vector<Mpi::Request>& requests) {
  while (!requests.empty() && mpi.test(requests.back())) requests.pop_back();
  return requests.empty();
}

// MPI counts in an int, so a long array goes in pieces. `start` begins the call for one of them.
template <class Start>
void run_in_pieces(Cluster& cluster, const Array& values, const Start& start) {
  constexpr std::size_t length = std::size_t{1} << 27;
  for (std::size_t first = 0; cluster.size() > 1 && first < values.size(); first += length) {
    const Array piece = values.part(first, std::min(length, values.size() - first));
    wait_for(cluster, start(cluster.link()->mpi, piece), piece.bytes.size);
  }
}

}  // namespace

Cluster::Cluster() = default;
Cluster::Cluster(Cluster&&) noexcept = default;
// After a failure, messages may still be bound for a link, and a program that lent its ranks
// goes on using MPI. The link is then never freed.
Cluster::~Cluster() {
  if (is_borrowed_) std::ignore = link_.release();
}

void Cluster::leave() {
  if (!link_) return;
  barrier();
  const Mpi& mpi = link_->mpi;
  dissolve();
  if (!is_borrowed_) mpi.finalize();
}

Error Cluster::share_failure(const Error& error) {
  if (!link_) return error;
  const Status status = link_->fail(error.status(), error.what(), nullptr);
  return Error(link_->message(), status);
}

Status Cluster::fail(Status status, const std::function<void()>& tell) {
  if (link_) return link_->fail(status, "", tell);
  tell();
  return status;
}

int Cluster::rank() const { return link_ ? link_->rank : 0; }
int Cluster::size() const { return link_ ? link_->size : 1; }

std::string Cluster::library_version() const {
  return link_ ? link_->mpi.version()
               : "none is loaded without a launcher; this build can load " + loadable_mpis();
}

void Cluster::check_wait(double waited) {
  if (link_) link_->watch();
  // A scheduler may suspend all ranks, and that time is nobody's fault.
  if (since_check_.lap() > 5) since_waking_.lap();
  if (std::min(waited, since_waking_.seconds()) < deadline_) return;
  const std::string late = fmt::format(
      "rank {} waited {} for the others: one has hung, or needs a longer --rank-timeout", rank(),
      format_duration(deadline_));
  if (!link_) throw Error(late);
  // As in Link::watch, the agreement comes while the buffers of the call in flight still exist.
  std::function<void()> tell;
  if (tell_timeout_) tell = [&] { tell_timeout_(late); };
  const Status status = link_->fail(Status::failed, late, tell);
  throw PeerFailed(status, link_->message());
}

void Cluster::wait_until(const std::function<bool()>& ready, std::size_t bytes) {
  traffic_.waits += size() > 1 ? 1 : 0;
  const double busy_seconds = 5e-3 + 2e-8 * static_cast<double>(bytes);
  for (const Stopwatch waited; !ready();) {
    try {
      check_wait(waited.seconds());
    } catch (const PeerFailed&) {
      // What the other ranks have sent must land before the buffers go, if the program goes on.
      for (const Stopwatch landing; is_borrowed_ && landing.seconds() < 10 * busy_seconds;) {
        if (ready()) break;
      }
      throw;
    }
    if (waited.seconds() > busy_seconds) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    } else {
      std::this_thread::yield();
    }
  }
}

void Cluster::count_collective(std::size_t bytes_sent) {
  if (size() == 1) return;
  ++traffic_.collectives;
  traffic_.bytes += bytes_sent;
}

void Cluster::count_message(std::size_t bytes, bool is_steal_attempt) {
  ++traffic_.messages;
  traffic_.bytes += bytes;
  traffic_.steal_attempts += is_steal_attempt ? 1 : 0;
}

void Cluster::barrier() {
  if (size() == 1) return;
  count_collective(0);
  wait_for(*this, link_->mpi.barrier(link_->collectives));
}

void Cluster::scatter_slices(Array arrays, std::size_t length, std::span<const int> counts,
                             Array slices) {
  constexpr int tag = 2;
  const Mpi& mpi = link_->mpi;
  const auto width_of = [&](int of) {
    return slice_start(length, of + 1) - slice_start(length, of);
  };
  count_collective(counts[rank()] * length * arrays.width);
  std::vector<Mpi::Request> requests;
  std::size_t next = 0;
  for (int from = 0; from < size(); ++from) {
    for (int i = 0; i < counts[from]; ++i, next += width_of(rank()))
      requests.push_back(
          mpi.receive(slices.part(next, width_of(rank())), from, tag, link_->collectives));
  }
  for (int step = 1; step <= size(); ++step) {
    const int to = (rank() + step) % size();
    for (int i = 0; i < counts[rank()]; ++i)
      requests.push_back(mpi.send(arrays.part(i * length + slice_start(length, to), width_of(to)),
                                  to, tag, link_->collectives));
  }
  wait_until([&] { return test_all(mpi, requests); }, length * arrays.width);
}

void Cluster::gather_slices(Array values) {
  std::vector<int> starts, counts;
  for (int other = 0; other < size(); ++other) {
    starts.push_back(static_cast<int>(slice_start(values.size(), other)));
    counts.push_back(static_cast<int>(slice_start(values.size(), other + 1)) - starts.back());
  }
  count_collective(counts[rank()] * values.width);
  wait_for(*this, link_->mpi.all_gather(values, counts, starts, link_->collectives),
           values.bytes.size);
}

// Within one host, a long array is reduced in half the time if each rank takes a slice of it.
void Cluster::all_reduce_by_slices(Array values, Reduction reduction) {
  const std::size_t first = slice_start(values.size(), rank());
  const Array own = values.part(first, slice_start(values.size(), rank() + 1) - first);
  std::vector<std::byte>& arrivals = link_->arrivals;
  arrivals.resize(std::max(arrivals.size(), own.bytes.size * size()));
  Array slices = values;
  slices.bytes = host_view(arrivals);
  scatter_slices(values, values.size(), std::vector(size(), 1), slices);
  for (int from = 0; from < size(); ++from) {
    if (from != rank()) link_->mpi.reduce_local(&arrivals[from * own.bytes.size], own, reduction);
  }
  gather_slices(values);
}

void Cluster::all_reduce(Array values, Reduction reduction) {
  constexpr std::size_t min_slice = 8 << 10, max_bytes = 256 << 20;
  if (size() > 2 && std::ssize(neighbours_) == size() && values.bytes.size >= min_slice * size() &&
      values.bytes.size <= max_bytes)
    return all_reduce_by_slices(values, reduction);
  count_collective(values.bytes.size);
  run_in_pieces(*this, values, [&](const Mpi& mpi, Array piece) {
    return mpi.all_reduce(piece, reduction, link_->collectives);
  });
}

void Cluster::reduce(Array values, Reduction reduction, int root) {
  count_collective(rank() == root ? 0 : values.bytes.size);
  run_in_pieces(*this, values, [&](const Mpi& mpi, Array piece) {
    return mpi.reduce(piece, reduction, root, link_->collectives);
  });
}

// Open MPI 4 does MPI_Ireduce_scatter_block by reducing everything on rank 0.
void Cluster::reduce_scatter(Array all, Array own, Reduction reduction) {
  if (size() == 1)
    return static_cast<void>(std::copy_n(all.bytes.data, own.bytes.size, own.bytes.data));
  count_collective(all.bytes.size - own.bytes.size);
  if (all.size() > INT_MAX) throw Error("the ranks have more than 2^31 values to scatter at once");
  std::vector<std::byte>& arrivals = link_->arrivals;
  arrivals.resize(std::max(arrivals.size(), all.bytes.size));
  wait_for(*this, link_->mpi.all_to_all(all, arrivals.data(), link_->collectives), all.bytes.size);
  std::copy_n(arrivals.data(), own.bytes.size, own.bytes.data);
  for (int from = 1; from < size() && own.size() > 0; ++from)
    link_->mpi.reduce_local(&arrivals[from * own.bytes.size], own, reduction);
}

void Cluster::broadcast(Array values, int root) {
  count_collective(rank() == root ? values.bytes.size : 0);
  run_in_pieces(*this, values, [&](const Mpi& mpi, Array piece) {
    return mpi.broadcast(piece, root, link_->collectives);
  });
}

std::string Cluster::broadcast(std::string text, int root) {
  std::array<std::uint64_t, 1> length{text.size()};
  broadcast(host_view(length), root);
  text.resize(length[0]);
  broadcast(host_view(text), root);
  return text;
}

std::vector<std::string> Cluster::all_gather(const std::string& text, std::int64_t max_at_once) {
  if (size() == 1) return {text};
  std::vector<std::int64_t> lengths(size());
  lengths[rank()] = static_cast<std::int64_t>(text.size());
  all_reduce(host_view(lengths), Reduction::sum);
  const std::int64_t total = std::reduce(lengths.begin(), lengths.end());
  std::vector<std::string> texts(size());
  if (total > max_at_once) {
    for (int from = 0; from < size(); ++from)
      texts[from] = broadcast(from == rank() ? text : "", from);
    return texts;
  }

  count_collective(text.size());
  const std::vector<int> counts(lengths.begin(), lengths.end());
  std::vector<int> starts(size());
  std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
  std::string all(total, '\0');
  text.copy(all.data() + starts[rank()], text.size());
  wait_for(*this, link_->mpi.all_gather(host_view(all), counts, starts, link_->collectives),
           all.size());
  for (int other = 0; other < size(); ++other)
    texts[other] = all.substr(starts[other], counts[other]);
  return texts;
}

void Cluster::keep_best(std::span<const double> scores, std::span<char> records) {
  if (size() == 1 || scores.empty()) return;
  const std::size_t each = records.size() / scores.size(), stride = sizeof(Mpi::Bid) + each;
  std::vector<char> bids(scores.size() * stride);
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const Mpi::Bid bid{scores[i], rank()};
    std::memcpy(&bids[i * stride], &bid, sizeof bid);
    std::memcpy(&bids[i * stride + sizeof bid], &records[i * each], each);
  }
  count_collective(bids.size());
  link_->mpi.keep_highest_bids(bids, stride, link_->collectives, [&](Mpi::Request request) {
    wait_for(*this, request, bids.size());
  });
  for (std::size_t i = 0; i < scores.size(); ++i)
    std::memcpy(&records[i * each], &bids[i * stride + sizeof(Mpi::Bid)], each);
}

void Cluster::send(std::string bytes, int to) {
  count_message(bytes.size());
  run_in_pieces(*this, host_view(bytes), [&](const Mpi& mpi, Array piece) {
    return mpi.send(piece, to, 0, link_->collectives);
  });
}

std::string Cluster::receive(std::size_t length, int from) {
  std::string bytes(length, '\0');
  run_in_pieces(*this, host_view(bytes), [&](const Mpi& mpi, Array piece) {
    return mpi.receive(piece, from, 0, link_->collectives);
  });
  return bytes;
}

// A pair's messages arrive in order, so one for a later exchange is never taken for this one's.
void Cluster::exchange(std::span<const int> targets, std::span<std::string> outgoing,
                       std::span<const int> sources, std::span<std::string> incoming) {
  constexpr int tag = 1;
  if (std::ranges::any_of(outgoing, [](const std::string& one) { return one.size() > INT_MAX; }))
    throw Error("a rank has more than 2 GiB to send to another at once");
  std::vector<Mpi::Request> requests;
  std::vector<std::size_t> awaited;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (sources[i] != rank()) awaited.push_back(i);
  }
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (targets[i] == rank()) {
      outgoing[i].swap(incoming[std::ranges::find(sources, rank()) - sources.begin()]);
      continue;
    }
    count_message(outgoing[i].size());
    bytes += outgoing[i].size();
    requests.push_back(
        link_->mpi.send(host_view(outgoing[i]), targets[i], tag, link_->collectives));
  }
  const auto begins_to_arrive = [&](std::size_t i) {
    const auto message = link_->mpi.probe(sources[i], tag, link_->collectives);
    if (!message) return false;
    incoming[i].resize(message->bytes);
    requests.push_back(
        link_->mpi.receive(host_view(incoming[i]), sources[i], tag, link_->collectives));
    return true;
  };
  wait_until(
      [&] {
        while (!awaited.empty() && begins_to_arrive(awaited.back())) awaited.pop_back();
        return (size() == 1 || test_all(link_->mpi, requests)) && awaited.empty();
      },
      bytes);
}

std::string Cluster::first_given(const std::string& text) {
  for (const std::string& given : all_gather(text)) {
    if (!given.empty()) return given;
  }
  return {};
}

}  // namespace tessera
