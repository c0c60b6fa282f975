#include "jobs/input_digest.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <numeric>

#include "core/digest.hpp"
#include "core/files.hpp"

namespace tessera {
namespace {

constexpr std::uint64_t part_bytes = 64 << 20, worth_a_thread = 16 << 20;
constexpr std::size_t digest_length = 32;

std::uint64_t size_of_input(const std::string& path) {
  std::error_code absent;
  const std::uint64_t size = std::filesystem::file_size(path, absent);
  return absent ? 0 : size;
}

struct InputPart {
  std::string path;
  std::uint64_t first, length;

  [[nodiscard]] std::string digest(const BorrowedInputs& borrowed) const {
    if (borrowed.contains(path)) return borrowed.at(path)->digest();
    if (is_borrowed_name(path) && !std::filesystem::exists(path))
      throw InputError(fmt::format(
          "{} was given from a program's memory; to go on, make that program's call again", path));
    if (!is_folder(path)) return Digest::of_file(path, first, length);
    // Its parts are hashed as linked files, and their names may hold columns.
    Digest names;
    for (const std::filesystem::path part : files_below(path))
      names.add(part.lexically_relative(path).string());
    return names.hex();
  }
};

}  // namespace

// Of n ranks, each takes every nth part.
PendingDigests::PendingDigests(Cluster& cluster, const std::vector<std::string>& paths,
                               const BorrowedInputs& borrowed, int threads)
    : cluster_(cluster) {
  std::vector<std::uint64_t> sizes(paths.size());
  if (cluster.is_root()) std::ranges::transform(paths, sizes.begin(), size_of_input);
  cluster.broadcast(host_view(sizes));
  std::vector<InputPart> slow;
  std::vector<std::string> digests;
  for (std::size_t i = 0, turn = 0; i < paths.size(); ++i) {
    parts_.push_back(std::max<std::uint64_t>((sizes[i] + part_bytes - 1) / part_bytes, 1));
    for (std::uint64_t number = 0; number < parts_[i]; ++number) {
      if (!std::cmp_equal(turn++ % cluster.size(), cluster.rank())) continue;
      const InputPart part{paths[i], number * part_bytes,
                           number + 1 < parts_[i] ? part_bytes : UINT64_MAX};
      const bool is_slow = sizes[i] >= worth_a_thread || borrowed.contains(paths[i]);
      digests.push_back(is_slow ? "" : part.digest(borrowed));
      if (is_slow) slow.push_back(part);
    }
  }
  own_ = std::async(slow.empty() ? std::launch::deferred : std::launch::async,
                    [slow, digests, borrowed, threads] {
                      const std::size_t hashers = std::min<std::size_t>(threads, slow.size());
                      std::vector<std::string> found(slow.size());
                      std::vector<std::future<void>> work;
                      work.reserve(hashers);
                      for (std::size_t first = 0; first < hashers; ++first) {
                        work.push_back(std::async(std::launch::async, [&, first] {
                          for (std::size_t i = first; i < slow.size(); i += hashers)
                            found[i] = slow[i].digest(borrowed);
                        }));
                      }
                      for (std::future<void>& one : work) one.get();
                      std::string all;
                      auto next = found.begin();
                      for (const std::string& digest : digests)
                        all += digest.empty() ? *next++ : digest;
                      return all;
                    });
}

std::vector<std::string> PendingDigests::get() {
  const std::vector<std::string> by_rank = cluster_.all_gather(own_.get());
  std::vector<std::string> digests;
  std::size_t turn = 0;
  for (const std::uint64_t count : parts_) {
    std::string parts;
    for (const std::size_t end = turn + count; turn < end; ++turn)
      parts += by_rank[turn % by_rank.size()].substr(turn / by_rank.size() * digest_length,
                                                     digest_length);
    digests.push_back(count == 1 ? parts : Digest().add(parts).hex());
  }
  return digests;
}

bool has_digest(const std::string& path, const std::string& digest) {
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) return false;
  Cluster alone;
  return PendingDigests(alone, {path}, {}, 1).get()[0] == digest ||
         (size_of_input(path) > part_bytes && Digest::of_file(path) == digest);
}

}  // namespace tessera
