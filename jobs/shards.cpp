#include "jobs/shards.hpp"

#include <fmt/core.h>
#include <map>
#include "core/digest.hpp"
#include "core/files.hpp"
#include "jobs/job.hpp"

namespace tessera {
namespace {

std::string shard_name(const std::string& checkpoint, int rank) {
  return fmt::format("{}/shard-{:05}.h5", checkpoint, rank);
}

std::string group_of(int rank) { return fmt::format("rank-{:05}", rank); }

// It takes all the neighbours' shards even after a failure, so that none of them waits for ever.
void add_neighbours(Cluster& cluster, const std::vector<std::uint64_t>& lengths,
                    store::Writer& file) {
  std::exception_ptr failure;
  for (const int rank : std::span(cluster.neighbours()).subspan(1)) {
    if (lengths[rank] == 0) continue;
    const std::string bytes = cluster.receive(lengths[rank], rank);
    try {
      if (!failure)
        file.add_group(group_of(rank), store::Reader(MemoryFile("a shard", bytes).path()));
    } catch (const Error&) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

// The first letter of what the ranks exchange gives the kind of failure.
void write_together(Cluster& cluster, const std::function<void()>& write) {
  std::string failure;
  try {
    write();
  } catch (const DiskFull& error) {
    failure = std::string("F") + error.what();
  } catch (const store::WriteFailed& error) {
    failure = (error.status() == Status::bad_input ? "I" : "W") + std::string(error.what());
  }
  failure = cluster.first_given(failure);
  if (failure.empty()) return;
  if (failure[0] == 'F') throw DiskFull(failure.substr(1));
  throw store::WriteFailed(failure.substr(1),
                           failure[0] == 'I' ? Status::bad_input : Status::failed);
}

std::vector<SealedFile> write_shards(Context& context, const std::filesystem::path& folder,
                                     const std::string& name,
                                     const std::function<void(store::Writer&)>& fill) {
  Cluster& cluster = context.cluster();
  const int rank = cluster.rank(), first = cluster.neighbours().front();
  const std::filesystem::path path = folder / shard_name(name, first);
  std::optional<MemoryFile> memory;
  std::optional<store::Writer> shard;
  write_together(cluster, [&] {
    rank == first ? store::make_folder(path.parent_path())
                  : static_cast<void>(memory.emplace("a shard"));
    shard.emplace(memory ? memory->path() : path.string(), shard_format, context.device().threads);
  });
  std::string bytes;
  std::vector<std::uint64_t> lengths(cluster.size());
  write_together(cluster, [&] {
    fill(shard.value());
    if (shard->is_empty() && !cluster.is_root()) return;
    if (memory) {
      shard->commit();
      bytes = read_file(memory->path());
    }
    lengths[rank] = std::max<std::size_t>(bytes.size(), 1);
  });
  cluster.all_reduce(host_view(lengths), Reduction::sum);

  SealedFile own{shard_name(name, first)};
  write_together(cluster, [&] {
    if (rank != first) return cluster.send(std::move(bytes), first);
    std::ranges::copy_if(cluster.neighbours(), std::back_inserter(own.ranks),
                         [&](int other) { return lengths[other] > 0; });
    if (own.ranks.empty()) return;
    add_neighbours(cluster, lengths, shard.value());
    shard->commit();
    own.digest = Digest::of_file(path);
  });
  write_together(cluster, [&] {
    if (!std::filesystem::exists(folder / shard_name(name, 0)))
      throw store::WriteFailed(
          fmt::format("not all ranks see the same {}; put it on a shared file system",
                      folder.string()),
          Status::bad_input);
  });
  std::vector<SealedFile> files;
  for (const std::string& text :
       cluster.all_gather(own.ranks.empty() ? "" : Document::of(own).dump())) {
    if (!text.empty()) files.push_back(Document::parse(text).as<SealedFile>());
  }
  return files;
}

std::vector<store::Location> shards_in(const std::filesystem::path& folder,
                                       const std::vector<SealedFile>& files) {
  std::map<int, store::Location> by_rank;
  for (const SealedFile& file : files) {
    for (const int rank : file.ranks)
      by_rank[rank] = {folder / file.name,
                       file.name.ends_with(shard_name("", rank)) ? "" : group_of(rank)};
  }
  std::vector<store::Location> shards;
  shards.reserve(by_rank.size());
  for (const auto& [rank, location] : by_rank) shards.push_back(location);
  return shards;
}

}  // namespace tessera
