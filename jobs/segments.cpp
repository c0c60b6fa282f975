#include "jobs/segments.hpp"

#include <fmt/core.h>

#include <set>

#include "core/digest.hpp"
#include "core/text.hpp"
#include "store/atomic.hpp"

namespace tessera {
namespace fs = std::filesystem;

void Segments::restart(std::vector<SealedFile> kept, int run) {
  gathered_ = std::move(kept);
  run_ = run;
  if (cluster_.is_root() && fs::is_directory(folder_ / "segments")) {
    std::set<fs::path> listed;
    for (const SealedFile& file : gathered_) listed.insert(path_of(file));
    for (const auto& entry : fs::directory_iterator(folder_ / "segments")) {
      const bool ours = store::is_named(entry.path(), "segment-[0-9]*-[0-9]*-[0-9]*.h5");
      if (ours && !listed.contains(entry.path())) fs::remove(entry.path());
    }
  }
  cluster_.barrier();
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
