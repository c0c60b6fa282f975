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

fs::path Scratch::place(const File& file) {
  return file.is_held() ? fs::path(hold(file.path(), *file.bytes_)) : file.path();
}

std::string Scratch::hold(const fs::path& name, std::string_view bytes) {
  std::string own = name;
  for (int number = 2; held_.contains(own); ++number)
    own = fmt::format("{}-{}{}", name.stem().string(), number, name.extension().string());
  return held_.try_emplace(own, own, bytes).first->second.path();
}

// One path may be the start of another, which comes after it in order, so the later go first.
std::string Scratch::shown(std::string text) const {
  std::map<std::string, std::string, std::greater<>> names;
  for (const auto& [name, file] : held_) names[file.path()] = name;
  for (const auto& [path, name] : names) text = replaced(text, path, name);
  return text;
}

void Scratch::raise(const Error& error) const {
  if (error.status() == Status::bad_input) throw InputError(shown(error.what()));
  throw Error(shown(error.what()), error.status());
}

}  // namespace tessera
