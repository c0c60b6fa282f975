#include "api/scratch.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstdlib>

#include "core/text.hpp"
#include "store/file.hpp"

namespace tessera {
namespace fs = std::filesystem;

Scratch::Scratch() {
  static const bool takes_turns = !store::is_thread_safe();
  static std::recursive_mutex turns;
  if (takes_turns) turn_ = std::unique_lock(turns);
}

Scratch::~Scratch() {
  std::error_code ignored;
  if (!folder_.empty()) fs::remove_all(folder_, ignored);
}

const fs::path& Scratch::folder() {
  if (!folder_.empty()) return folder_;
  std::error_code absent;
  const fs::path parent = fs::temp_directory_path(absent);
  if (absent) throw Error("TMPDIR names no folder, and Tessera needs one for its files");
  std::string name = fs::absolute(parent) / "tessera-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) store::throw_write_error(name, errno);
  return folder_ = name;
}

// It is not synced, as it need not outlast a power cut.
fs::path Scratch::place(const File& file) {
  if (!file.is_held()) return file.path();
  fs::path path = folder() / file.path();
  for (int number = 2; fs::exists(path); ++number)
    path = folder() / fmt::format("{}-{}{}", file.path().stem().string(), number,
                                  file.path().extension().string());
  if (!(std::ofstream(path, std::ios::binary) << *file.bytes_ << std::flush))
    store::throw_write_error(path, errno);
  return path;
}

std::string Scratch::shown(const std::string& text) const {
  return folder_.empty() ? text : replaced(text, folder_.string() + "/", "");
}

void Scratch::raise(const Error& error) const {
  if (error.status() == Status::bad_input) throw InputError(shown(error.what()));
  throw Error(shown(error.what()), error.status());
}

}  // namespace tessera
