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

namespace tessera {
namespace {

MPI_Datatype type_of(const Array& values) {
  const std::array<MPI_Datatype, 7> types{MPI_UINT8_T,  MPI_INT32_T, MPI_UINT32_T, MPI_INT64_T,
                                          MPI_UINT64_T, MPI_FLOAT,   MPI_DOUBLE};
  return types.at(static_cast<std::size_t>(values.element));
}

MPI_Op operation_of(Reduction reduction) {
  const std::array<MPI_Op, 4> operations{MPI_SUM, MPI_MIN, MPI_MAX, MPI_BOR};
  return operations.at(static_cast<std::size_t>(reduction));
}

// It stands before each record of `keep_best`.
struct Bid {
  double score;
  std::int64_t rank;
};

// NOLINTNEXTLINE(readability-non-const-parameter): MPI gives the signature.
void keep_higher_bids(void* offered, void* kept, int* count, MPI_Datatype* type) {
  int size = 0;
  MPI_Type_size(*type, &size);
  for (std::ptrdiff_t at = 0; at < std::ptrdiff_t{*count} * size; at += size) {
    const char* from = static_cast<const char*>(offered) + at;
    char* to = static_cast<char*>(kept) + at;
    Bid other{}, own{};
    std::memcpy(&other, from, sizeof other);
    std::memcpy(&own, to, sizeof own);
    if (other.score > own.score || (other.score == own.score && other.rank < own.rank))
      std::memcpy(to, from, size);
  }
}

// Starts a non-blocking call with `start(request)` and waits for it.
template <class Start>
void run(Cluster& cluster, const char* doing, const Start& start, std::size_t bytes = 0) {
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(start(&request), doing);
  cluster.wait_until([&] { return completed(request); }, bytes);
}

// MPI counts in an int, so a long array goes in pieces.
template <class Start>
void run_in_pieces(Cluster& cluster, const Array& values, const char* doing, const Start& start) {
  constexpr std::size_t piece = std::size_t{1} << 27;
  for (std::size_t first = 0; cluster.size() > 1 && first < values.size(); first += piece) {
    const int count = static_cast<int>(std::min(piece, values.size() - first));
    run(
        cluster, doing,
        [&](MPI_Request* request) {
          return start(values.bytes.data + first * values.width, count, request);
        },
        count * values.width);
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
  link_->close();
  link_.reset();
  if (!is_borrowed_) MPI_Finalize();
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

std::string Cluster::library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  check_mpi(MPI_Get_library_version(text.data(), &length), "asking for its version");
  return tessera::split(tessera::split(text.data(), '\n').front(), ',').front();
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
  run(*this, "waiting for all ranks",
      [&](MPI_Request* request) { return MPI_Ibarrier(link_->collectives, request); });
}

void Cluster::scatter_slices(Array arrays, std::size_t length, std::span<const int> counts,
                             Array slices) {
  constexpr int tag = 2;
  const char* doing = "scattering";
  const auto width_of = [&](int of) {
    return static_cast<int>(slice_start(length, of + 1) - slice_start(length, of));
  };
  count_collective(counts[rank()] * length * arrays.width);
  std::vector<MPI_Request> requests;
  std::byte* next = slices.bytes.data;
  for (int from = 0; from < size(); ++from) {
    for (int i = 0; i < counts[from]; ++i, next += width_of(rank()) * slices.width)
      check_mpi(MPI_Irecv(next, width_of(rank()), type_of(slices), from, tag, link_->collectives,
                          &requests.emplace_back()),
                doing);
  }
  for (int step = 1; step <= size(); ++step) {
    const int to = (rank() + step) % size();
    for (int i = 0; i < counts[rank()]; ++i)
      check_mpi(MPI_Isend(arrays.bytes.data + (i * length + slice_start(length, to)) * arrays.width,
                          width_of(to), type_of(arrays), to, tag, link_->collectives,
                          &requests.emplace_back()),
                doing);
  }
  wait_until(
      [&] {
        while (!requests.empty() && completed(requests.back())) requests.pop_back();
        return requests.empty();
      },
      length * arrays.width);
}

void Cluster::gather_slices(Array values) {
  std::vector<int> starts, counts;
  for (int other = 0; other < size(); ++other) {
    starts.push_back(static_cast<int>(slice_start(values.size(), other)));
    counts.push_back(static_cast<int>(slice_start(values.size(), other + 1)) - starts.back());
  }
  count_collective(counts[rank()] * values.width);
  run(
      *this, "gathering",
      [&](MPI_Request* request) {
        return MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, values.bytes.data, counts.data(),
                               starts.data(), type_of(values), link_->collectives, request);
      },
      values.bytes.size);
}

// Within one host, a long array is reduced in half the time if each rank takes a slice of it.
void Cluster::all_reduce_by_slices(Array values, Reduction reduction) {
  const std::size_t first = slice_start(values.size(), rank());
  const std::size_t own = slice_start(values.size(), rank() + 1) - first,
                    bytes = own * values.width;
  std::vector<std::byte>& arrivals = link_->arrivals;
  arrivals.resize(std::max(arrivals.size(), bytes * size()));
  Array slices = values;
  slices.bytes = host_view(arrivals);
  scatter_slices(values, values.size(), std::vector(size(), 1), slices);
  for (int from = 0; from < size(); ++from) {
    if (from != rank())
      check_mpi(MPI_Reduce_local(&arrivals[from * bytes], values.bytes.data + first * values.width,
                                 static_cast<int>(own), type_of(values), operation_of(reduction)),
                "reducing");
  }
  gather_slices(values);
}

void Cluster::all_reduce(Array values, Reduction reduction) {
  constexpr std::size_t min_slice = 8 << 10, max_bytes = 256 << 20;
  if (size() > 2 && std::ssize(neighbours_) == size() && values.bytes.size >= min_slice * size() &&
      values.bytes.size <= max_bytes)
    return all_reduce_by_slices(values, reduction);
  count_collective(values.bytes.size);
  run_in_pieces(*this, values, "reducing", [&](void* data, int count, MPI_Request* request) {
    return MPI_Iallreduce(MPI_IN_PLACE, data, count, type_of(values), operation_of(reduction),
                          link_->collectives, request);
  });
}

void Cluster::reduce(Array values, Reduction reduction, int root) {
  count_collective(rank() == root ? 0 : values.bytes.size);
  run_in_pieces(*this, values, "reducing", [&](void* data, int count, MPI_Request* request) {
    return MPI_Ireduce(rank() == root ? MPI_IN_PLACE : data, rank() == root ? data : nullptr, count,
                       type_of(values), operation_of(reduction), root, link_->collectives, request);
  });
}

// Open MPI 4 does MPI_Ireduce_scatter_block by reducing everything on rank 0.
void Cluster::reduce_scatter(Array all, Array own, Reduction reduction) {
  if (size() == 1)
    return static_cast<void>(std::copy_n(all.bytes.data, own.bytes.size, own.bytes.data));
  count_collective(all.bytes.size - own.bytes.size);
  if (all.size() > INT_MAX) throw Error("the ranks have more than 2^31 values to scatter at once");
  const int count = static_cast<int>(own.size());
  std::vector<std::byte>& arrivals = link_->arrivals;
  arrivals.resize(std::max(arrivals.size(), all.bytes.size));
  run(
      *this, "reducing",
      [&](MPI_Request* request) {
        return MPI_Ialltoall(all.bytes.data, count, type_of(own), arrivals.data(), count,
                             type_of(own), link_->collectives, request);
      },
      all.bytes.size);
  std::copy_n(arrivals.data(), own.bytes.size, own.bytes.data);
  for (int from = 1; from < size() && count > 0; ++from)
    check_mpi(MPI_Reduce_local(&arrivals[from * own.bytes.size], own.bytes.data, count,
                               type_of(own), operation_of(reduction)),
              "reducing");
}

void Cluster::broadcast(Array values, int root) {
  count_collective(rank() == root ? values.bytes.size : 0);
  run_in_pieces(*this, values, "broadcasting", [&](void* data, int count, MPI_Request* request) {
    return MPI_Ibcast(data, count, type_of(values), root, link_->collectives, request);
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
  run(
      *this, "gathering",
      [&](MPI_Request* request) {
        return MPI_Iallgatherv(text.data(), counts[rank()], MPI_CHAR, all.data(), counts.data(),
                               starts.data(), MPI_CHAR, link_->collectives, request);
      },
      all.size());
  for (int other = 0; other < size(); ++other)
    texts[other] = all.substr(starts[other], counts[other]);
  return texts;
}

void Cluster::keep_best(std::span<const double> scores, std::span<char> records) {
  if (size() == 1 || scores.empty()) return;
  const char* doing = "choosing among the ranks";
  const std::size_t each = records.size() / scores.size(), stride = sizeof(Bid) + each;
  std::vector<char> bids(scores.size() * stride);
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const Bid bid{scores[i], rank()};
    std::memcpy(&bids[i * stride], &bid, sizeof bid);
    std::memcpy(&bids[i * stride + sizeof bid], &records[i * each], each);
  }
  count_collective(bids.size());
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Op operation = MPI_OP_NULL;
  check_mpi(MPI_Type_contiguous(static_cast<int>(stride), MPI_BYTE, &type), doing);
  check_mpi(MPI_Type_commit(&type), doing);
  check_mpi(MPI_Op_create(keep_higher_bids, 1, &operation), doing);
  run(
      *this, doing,
      [&](MPI_Request* request) {
        return MPI_Iallreduce(MPI_IN_PLACE, bids.data(), static_cast<int>(scores.size()), type,
                              operation, link_->collectives, request);
      },
      bids.size());
  check_mpi(MPI_Op_free(&operation), doing);
  check_mpi(MPI_Type_free(&type), doing);
  for (std::size_t i = 0; i < scores.size(); ++i)
    std::memcpy(&records[i * each], &bids[i * stride + sizeof(Bid)], each);
}

void Cluster::send(std::string bytes, int to) {
  count_message(bytes.size());
  run_in_pieces(*this, host_view(bytes), "sending",
                [&](void* data, int count, MPI_Request* request) {
                  return MPI_Isend(data, count, MPI_BYTE, to, 0, link_->collectives, request);
                });
}

std::string Cluster::receive(std::size_t length, int from) {
  std::string bytes(length, '\0');
  run_in_pieces(*this, host_view(bytes), "receiving",
                [&](void* data, int count, MPI_Request* request) {
                  return MPI_Irecv(data, count, MPI_BYTE, from, 0, link_->collectives, request);
                });
  return bytes;
}

// A pair's messages arrive in order, so one for a later exchange is never taken for this one's.
void Cluster::exchange(std::span<const int> targets, std::span<std::string> outgoing,
                       std::span<const int> sources, std::span<std::string> incoming) {
  constexpr int tag = 1;
  const char* doing = "exchanging";
  if (std::ranges::any_of(outgoing, [](const std::string& one) { return one.size() > INT_MAX; }))
    throw Error("a rank has more than 2 GiB to send to another at once");
  std::vector<MPI_Request> requests;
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
    check_mpi(MPI_Isend(outgoing[i].data(), static_cast<int>(outgoing[i].size()), MPI_BYTE,
                        targets[i], tag, link_->collectives, &requests.emplace_back()),
              doing);
  }
  const auto begins_to_arrive = [&](std::size_t i) {
    int is_found = 0, length = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status{};
    check_mpi(MPI_Improbe(sources[i], tag, link_->collectives, &is_found, &message, &status),
              doing);
    if (is_found == 0) return false;
    check_mpi(MPI_Get_count(&status, MPI_BYTE, &length), doing);
    incoming[i].resize(length);
    check_mpi(MPI_Imrecv(incoming[i].data(), length, MPI_BYTE, &message, &requests.emplace_back()),
              doing);
    return true;
  };
  wait_until(
      [&] {
        while (!awaited.empty() && begins_to_arrive(awaited.back())) awaited.pop_back();
        while (!requests.empty() && completed(requests.back())) requests.pop_back();
        return awaited.empty() && requests.empty();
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
