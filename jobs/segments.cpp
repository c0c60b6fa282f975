#include "jobs/segments.hpp"

#include <fmt/core.h>

#include <set>

#include "core/digest.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "store/atomic.hpp"

namespace tessera {
namespace fs = std::filesystem;

void Segments::restart(std::vector<SealedFile> kept, int run) {
  gathered_ = std::move(kept);
  run_ = run;
}

void Segments::remove_others(const std::vector<SealedFile>& kept) const {
  std::set<fs::path> listed;
  for (const SealedFile& file : kept) listed.insert(path_of(file));
  std::error_code ignored;  // what is left is tried again next time
  for (const auto& entry : fs::directory_iterator(folder_ / "segments", ignored)) {
    const bool ours = store::is_named(entry.path(), "segment-[0-9]*-[0-9]*-[0-9]*.h5");
    if (ours && !listed.contains(entry.path())) fs::remove(entry.path(), ignored);
  }
  fs::remove(folder_ / "segments", ignored);
}

void Segments::copy_to(const fs::path& folder) const {
  for (std::size_t i = cluster_.rank(); i < gathered_.size(); i += cluster_.size()) {
    store::make_folder(folder / "segments");
    store::TextFile copy(folder / gathered_[i].name);
    read_in_blocks(path_of(gathered_[i]), [&](std::string_view block) { copy.write(block); });
    copy.commit();
  }
}

void Segments::move_to(fs::path folder, int run) {
  folder_ = std::move(folder);
  run_ = std::max(run_, run);
}

fs::path Segments::next_path() {
  store::make_folder(folder_ / "segments");
  return folder_ / "segments" /
         fmt::format("segment-{}-{}-{}.h5", run_, cluster_.rank(), written_++);
}

void Segments::seal(const fs::path& path) {
  fresh_ += fmt::format("segments/{} {}\n", path.filename().string(), Digest::of_file(path));
}

const std::vector<SealedFile>& Segments::gather() {
  for (const std::string& line : split(join(cluster_.all_gather(fresh_), ""), '\n')) {
    const auto words = split(line, ' ');
    if (words.size() == 2) gathered_.push_back({words[0], words[1]});
  }
  fresh_.clear();
  return gathered_;
}

}  // namespace tessera
