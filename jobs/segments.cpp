#include "jobs/segments.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <set>
#include "core/digest.hpp"
#include "store/atomic.hpp"
#include "store/raw.hpp"

namespace tessera {
namespace {

using store::RawFile;

// It stands before each segment: its length, its tag, its run and its checksum.
using SegmentHeader = std::array<std::uint64_t, 4>;

constexpr std::uint64_t first_of_a_run = UINT64_MAX;  // the tag of an empty segment that marks that

std::uint64_t checksum_of(std::uint64_t tag, std::uint64_t run, std::string_view bytes) {
  return Digest().add<std::uint64_t>(std::array{tag, run}).add(bytes).word();
}

std::uint64_t append_segment(const std::filesystem::path& log, std::uint64_t tag, std::uint64_t run,
                             std::string_view bytes) {
  const SegmentHeader header{bytes.size(), tag, run, checksum_of(tag, run, bytes)};
  RawFile(log, RawFile::Mode::append)
      .append(std::string(store::bytes_of(std::span<const std::uint64_t>(header))).append(bytes));
  return header[3];
}

}  // namespace

// A run that has lost its lease may still append for a while. Such segments follow one of a later
// run, and are passed over.
std::optional<Segment> SegmentCursor::next() {
  while (file_ < files_.size()) {
    const SealedFile& listed = files_[file_];
    if (!listed.is_log()) {
      const std::uint64_t bytes = RawFile(path_of(file_), RawFile::Mode::read).size();
      return Segment{file_++, 0, bytes};
    }
    if (offset_ == listed.bytes) {
      ++file_;
      offset_ = run_ = 0;
      continue;
    }
    SegmentHeader header{};
    const RawFile log(path_of(file_), RawFile::Mode::read);
    std::memcpy(header.data(), log.read(offset_, sizeof header).data(), sizeof header);
    offset_ += sizeof header;
    if (offset_ > listed.bytes || header[0] > listed.bytes - offset_ || listed.bytes > log.size())
      throw InputError(path_of(file_).string() + " is truncated or damaged");
    const Segment segment{file_, offset_, header[0], header[1], header[2], header[3]};
    offset_ += segment.bytes;
    if (segment.run < run_) continue;
    run_ = segment.run;
    if (segment.tag != first_of_a_run) return segment;
  }
  return std::nullopt;
}

std::string SegmentCursor::peek(const Segment& segment, std::size_t bytes) const {
  return RawFile(path_of(segment.file), RawFile::Mode::read)
      .read(segment.offset, std::min<std::uint64_t>(bytes, segment.bytes));
}

std::string SegmentCursor::read(const Segment& segment) const {
  std::string bytes = peek(segment, segment.bytes);
  if (files_[segment.file].is_log() &&
      checksum_of(segment.tag, segment.run, bytes) != segment.checksum)
    throw InputError(path_of(segment.file).string() + " is truncated or damaged");
  return bytes;
}

void Segments::restart(std::vector<SealedFile> kept, int run) {
  files_ = std::move(kept);
  run_ = run;
  const bool has_log = !files_.empty() && files_.back().is_log();
  series_ = has_log ? files_.back().name.substr(0, files_.back().name.rfind('-'))
                    : fmt::format("segments/segment-{}-0", run);
  node_ = cluster_.hosts()[cluster_.rank()];
  nodes_ = std::ranges::max(cluster_.hosts()) + 1;
}

void Segments::cut_back(const std::vector<SealedFile>& kept) const {
  for (const SealedFile& file : kept) {
    if (!file.is_log()) continue;
    RawFile(folder_ / file.name, RawFile::Mode::append).resize(file.bytes);
    // On a full disk the job may still have all that it needs to end.
    try {
      append_segment(folder_ / file.name, first_of_a_run, run_, {});
    } catch (const DiskFull&) {  // NOLINT(bugprone-empty-catch)
    }
  }
}

std::vector<std::filesystem::path> Segments::others(const std::vector<SealedFile>& kept) const {
  std::set<std::filesystem::path> listed;
  for (const SealedFile& file : kept) listed.insert(folder_ / file.name);
  std::vector<std::filesystem::path> found;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder_ / "segments", ignored)) {
    const bool ours = store::is_named(entry.path(), "segment-[0-9]*-[0-9]*-[0-9]*.log") ||
                      store::is_named(entry.path(), "segment-[0-9]*-[0-9]*-[0-9]*.h5");
    if (ours && !listed.contains(entry.path())) found.push_back(entry.path());
  }
  return found;
}

void Segments::copy_to(const std::filesystem::path& folder) const {
  constexpr std::uint64_t block = 1 << 22;
  for (std::size_t i = cluster_.rank(); i < files_.size(); i += cluster_.size()) {
    store::make_folder(folder / "segments");
    const RawFile from(folder_ / files_[i].name, RawFile::Mode::read);
    const std::uint64_t bytes = files_[i].is_log() ? files_[i].bytes : from.size();
    store::TextFile copy(folder / files_[i].name);
    for (std::uint64_t at = 0; at < bytes; at += block)
      copy.write(from.read(at, std::min(block, bytes - at)));
    copy.commit();
  }
}

void Segments::move_to(std::filesystem::path folder, int run) {
  folder_ = std::move(folder);
  run_ = std::max(run_, run);
  if (gather().empty()) clear();
}

std::string Segments::log_name(int node) const { return fmt::format("{}-{}.log", series_, node); }

void Segments::append(std::uint64_t tag, std::string_view bytes) {
  store::make_folder(folder_ / "segments");
  fresh_checksum_ += append_segment(folder_ / log_name(node_), tag, run_, bytes);
  ++fresh_count_;
}

void Segments::clear() {
  files_.clear();
  fresh_count_ = fresh_checksum_ = 0;
  series_ = fmt::format("segments/segment-{}-{}", run_, ++clearings_);
}

const std::vector<SealedFile>& Segments::gather() {
  std::vector<std::uint64_t> fresh(std::size_t{2} * nodes_), lengths(nodes_);
  fresh[node_] = std::exchange(fresh_count_, 0);
  fresh[nodes_ + node_] = std::exchange(fresh_checksum_, 0);
  cluster_.all_reduce(host_view(fresh), Reduction::sum);
  if (fresh[node_] > 0 && cluster_.rank() == cluster_.neighbours().front()) {
    RawFile log(folder_ / log_name(node_), RawFile::Mode::append);
    lengths[node_] = log.size();
    log.sync();
    store::sync(folder_ / "segments");
  }
  // No rank appends again before the lengths are known.
  cluster_.all_reduce(host_view(lengths), Reduction::sum);
  for (int node = 0; node < nodes_; ++node) {
    if (fresh[node] == 0) continue;
    auto log = std::ranges::find(files_, log_name(node), &SealedFile::name);
    if (log == files_.end()) log = files_.insert(log, {log_name(node)});
    log->bytes = lengths[node];
    log->checksum += fresh[nodes_ + node];
  }
  return files_;
}

}  // namespace tessera
