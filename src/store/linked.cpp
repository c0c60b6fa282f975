#include "store/linked.hpp"

#include <glob.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <set>

#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "store/hdf5.hpp"

namespace tessera::store {
namespace fs = std::filesystem;
namespace {

fs::path real_path(const fs::path& path) {
  return is_memory_file(path) ? path : fs::weakly_canonical(path);
}

bool is_idx(const fs::path& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  std::array<char, 2> start{1, 1};
  return file && gzread(file.get(), start.data(), 2) == 2 && start[0] == 0 && start[1] == 0;
}

// In a virtual dataset's source, %b stands for the number of a block, and %% for itself.
std::vector<std::string> files_named(const fs::path& name) {
  std::string pattern;
  const std::string& text = name.native();
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_block = text.compare(at, 2, "%b") == 0;
    if (is_block || text.compare(at, 2, "%%") == 0) ++at;
    pattern += is_block ? "[0-9]*" : text[at] == '/' ? "/" : std::string{'\\', text[at]};
  }
  glob_t found{};
  glob(pattern.c_str(), 0, nullptr, &found);
  std::vector<std::string> names(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return names;
}

fs::path prefix_in(const std::string& setting, const fs::path& home) {
  return replaced(setting, "${ORIGIN}", fs::absolute(home).parent_path());
}

// HDF5 tries these places in this order.
std::vector<std::string> virtual_sources(const fs::path& name, const fs::path& home) {
  if (name == ".") return {home};
  const fs::path rest = name.is_absolute() ? name.filename() : name;
  std::vector<fs::path> places;
  if (name.is_absolute()) places.push_back(name);
  for (const std::string& prefix : split(environment_value("HDF5_VDS_PREFIX"), ':')) {
    if (!prefix.empty()) places.push_back(prefix_in(prefix, home) / rest);
  }
  places.insert(places.end(),
                {home.parent_path() / rest, rest, real_path(home).parent_path() / rest});
  for (const fs::path& place : places) {
    if (std::vector<std::string> found = files_named(place); !found.empty()) return found;
  }
  return {};
}

// The file's name and the dataset's for each source of a virtual dataset. Other datasets have none.
std::vector<std::pair<std::string, std::string>> virtual_parts(const OpenFile& file,
                                                               hid_t creation) {
  std::size_t count = 0;
  if (H5Pget_layout(creation) == H5D_VIRTUAL) file.check(H5Pget_virtual_count(creation, &count));
  std::vector<std::pair<std::string, std::string>> parts(count);
  for (std::size_t i = 0; i < count; ++i) {
    parts[i] = {file.name_from(std::bind_front(H5Pget_virtual_filename, creation, i)),
                file.name_from(std::bind_front(H5Pget_virtual_dsetname, creation, i))};
  }
  return parts;
}

class LinkWalk {
 public:
  explicit LinkWalk(fs::path start) : start_(std::move(start)) {}

  // Without `names`, it follows every link of the file.
  std::vector<std::string> follow(const std::vector<std::string>& names) {
    OpenFile file(start_, false);
    if (H5Fis_hdf5(start_.c_str()) <= 0) return {};
    for (const std::string& name : names) pending_.emplace_back(start_, name);
    if (names.empty()) list_links(file);
    while (!pending_.empty()) {
      const auto [path, name] = pending_.back();
      pending_.pop_back();
      if (!seen_.emplace(real_path(path), name).second) continue;
      try {
        visit(path, name);
      } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the reader reports it
      }
    }
    return found_;
  }

 private:
  void list_links(OpenFile& file) {
    const auto note = [](hid_t, const char* name, const H5L_info_t*, void* walk) -> herr_t {
      auto* own = static_cast<LinkWalk*>(walk);
      own->pending_.emplace_back(own->start_, name);
      return 0;
    };
    try {
      file.open_to_read();
      H5Lvisit(file.id, H5_INDEX_NAME, H5_ITER_NATIVE, note, this);
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the reader reports it
    }
  }

  void add(const std::string& path) {
    const auto is_same = [&](const fs::path& other) {
      std::error_code absent;
      return fs::equivalent(path, other, absent);
    };
    if (std::error_code absent; fs::is_regular_file(path, absent) && !is_same(start_) &&
                                std::ranges::none_of(found_, is_same))
      found_.push_back(path);
  }

  void visit(const std::string& path, const std::string& name) {
    OpenFile file(path, false);
    file.open_to_read();
    // HDF5 names each file of a chain of links as it leaves it for the next.
    const auto on_leaving = [](const char* left, const char*, const char*, const char*, unsigned*,
                               hid_t, void* walk) -> herr_t {
      static_cast<LinkWalk*>(walk)->add(left);
      return 0;
    };
    const Handle access = file.own(H5Pcreate(H5P_LINK_ACCESS));
    file.check(H5Pset_elink_cb(access, on_leaving, this));
    const Handle object = file.own(H5Oopen(file.id, name.c_str(), access));
    const std::string home = file.home_of(object);
    add(home);
    if (H5Iget_type(object) != H5I_DATASET) return;

    const Handle creation = file.own(H5Dget_create_plist(object));
    for (int i = 0; i < H5Pget_external_count(creation); ++i) {
      std::array<char, 4096> raw{};
      file.check(H5Pget_external(creation, i, raw.size() - 1, raw.data(), nullptr, nullptr));
      add(prefix_in(environment_value("HDF5_EXTFILE_PREFIX"), home) / raw.data());
    }
    for (const auto& [source, dataset] : virtual_parts(file, creation)) {
      for (const std::string& one : virtual_sources(source, home)) {
        add(one);
        pending_.emplace_back(one, dataset);
      }
    }
  }

  fs::path start_;
  std::vector<std::pair<std::string, std::string>> pending_;  // a file, and a name in it
  std::set<std::pair<std::string, std::string>> seen_;
  std::vector<std::string> found_;
};

std::vector<std::string> files_behind(const fs::path& path, const std::vector<std::string>& names) {
  if (is_folder(path)) return is_jobs_folder(path) ? std::vector<std::string>() : files_below(path);
  if (std::error_code absent; !fs::is_regular_file(path, absent)) return {};
  if (const std::string labels = idx_labels_beside(path); !labels.empty() && is_idx(path))
    return {labels};
  return LinkWalk(path).follow(names);
}

}  // namespace

std::string missing_rows(const OpenFile& file, std::int64_t data) {
  const std::string home = file.home_of(data);
  const Handle creation = file.own(H5Dget_create_plist(data));
  hsize_t needed = H5Sget_simple_extent_npoints(file.own(H5Dget_space(data))) *
                   H5Tget_size(file.own(H5Dget_type(data)));
  for (int i = 0; i < H5Pget_external_count(creation) && needed > 0; ++i) {
    std::array<char, 4096> raw{};
    off_t offset = 0;
    hsize_t size = 0;
    file.check(H5Pget_external(creation, i, raw.size() - 1, raw.data(), &offset, &size));
    const fs::path part = prefix_in(environment_value("HDF5_EXTFILE_PREFIX"), home) / raw.data();
    size = std::min(size, needed);
    needed -= size;
    if (std::error_code absent; fs::file_size(part, absent) < offset + size || absent)
      return "has rows in " + part.string() +
             (absent ? ", which is missing" : ", which is truncated");
  }

  thread_local int depth = 0;  // sources may be virtual too, and name one another
  for (const auto& [source, dataset] : virtual_parts(file, creation)) {
    // With a block's number in a name, the dataset ends where its sources do.
    if ((source + dataset).find("%b") != std::string::npos) continue;
    const std::vector<std::string> found = virtual_sources(source, home);
    if (found.empty()) return "has rows in " + source + ", which is missing";
    OpenFile other(found[0], false);
    other.open_to_read();
    const hid_t opened = H5Dopen2(other.id, replaced(dataset, "%%", "%").c_str(), H5P_DEFAULT);
    if (opened < 0)
      return "has rows in the dataset '" + dataset + "', which " + found[0] + " lacks";
    const Handle part = other.own(opened);
    if (depth > 16) return "is made of virtual datasets that lead in a circle";
    const std::unique_ptr<int, void (*)(int*)> deeper(&++depth, [](int* level) { --*level; });
    if (std::string gap = missing_rows(other, part); !gap.empty()) return gap;
  }
  return {};
}

bool is_jobs_folder(const fs::path& folder) {
  bool has_others = false;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    const std::string name = entry.path().filename();
    if (name == "study.json" || fs::exists(entry.path() / "manifest.h5", absent)) return true;
    has_others = has_others || !(name == "claim" || name == "segments" || name[0] == '.' ||
                                 name.starts_with("news.json") ||
                                 (name.starts_with("checkpoint-") && entry.is_directory(absent)));
  }
  return !has_others;
}

std::vector<std::string> linked_files(const fs::path& path) {
  return files_behind(path, {"y", "X"});
}

std::vector<std::string> all_linked_files(const fs::path& path) { return files_behind(path, {}); }

// train-images-idx3-ubyte.gz has train-labels-idx1-ubyte, gzipped or not.
std::string idx_labels_beside(const fs::path& images) {
  std::string name = images.filename();
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  const std::size_t word = name.rfind("images");
  if (word == std::string::npos) return {};
  name.replace(word, 6, "labels");
  if (const std::size_t at = name.find("idx", word);
      at != std::string::npos && at + 3 < name.size() && name[at + 3] != '.')
    name[at + 3] = '1';
  for (const std::string& candidate : {name, name + ".gz"}) {
    if (fs::is_regular_file(images.parent_path() / candidate))
      return images.parent_path() / candidate;
  }
  return {};
}

}  // namespace tessera::store
