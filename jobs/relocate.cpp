#include "jobs/relocate.hpp"

#include "core/text.hpp"
#include "jobs/input_digest.hpp"

namespace tessera {
namespace fs = std::filesystem;
namespace {

bool is_there(const fs::path& path) {
  std::error_code absent;
  return fs::exists(path, absent);
}

fs::path plain(const fs::path& path) {
  const fs::path normal = fs::absolute(path).lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

// What lay within one folder now lies within another.
struct Move {
  fs::path from, to;

  // Returns nothing for a path that lay elsewhere.
  [[nodiscard]] fs::path of(const fs::path& path) const {
    const fs::path within = path.lexically_relative(from);
    return from.empty() || within.empty() || *within.begin() == ".." ? fs::path() : to / within;
  }
};

// The two paths end alike below the folder that was moved.
Move move_between(const fs::path& was, const fs::path& now) {
  if (std::error_code absent; was.empty() || fs::equivalent(was, now, absent)) return {};
  Move move{was.parent_path(), now.parent_path()};
  while (move.from.has_filename() && move.from.filename() == move.to.filename())
    move = {move.from.parent_path(), move.to.parent_path()};
  return move.from == move.to ? Move{} : move;
}

class Relocation {
 public:
  Relocation(const std::string& was, const fs::path& folder)
      : now_(plain(folder)),
        folder_move_(move_between(was.empty() ? "" : plain(was), now_)),
        is_copy_(is_there(was)) {}

  fs::path input(const fs::path& path, const std::string& digest) {
    const auto is_it = [&](const fs::path& other) { return has_digest(other, digest); };
    fs::path moved = folder_move_.of(plain(path));
    if (is_there(moved) && (!is_there(path) || is_copy_ || is_it(moved))) {
      input_move_ = folder_move_;
      return moved;
    }
    if (is_there(path)) {
      has_unmoved_input_ = has_unmoved_input_ || !moved.empty();
      return path;
    }
    for (const Move& move : guesses(plain(path))) {
      if (!is_it(move.of(plain(path)))) continue;
      if (input_move_.from.empty()) input_move_ = move;
      return move.of(plain(path));
    }
    return path;
  }

  // An output follows the inputs. Where they tell nothing, it stays if only the checkpoint was
  // moved, but a copy must not write over the original's.
  [[nodiscard]] fs::path output(const fs::path& path) const {
    const bool follows_folder = !is_there(path.parent_path()) || (is_copy_ && !has_unmoved_input_);
    for (const Move& move : {input_move_, follows_folder ? folder_move_ : Move{}}) {
      if (fs::path moved = move.of(plain(path)); is_there(moved.parent_path())) return moved;
    }
    return path;
  }

 private:
  // Any of the file's old folders may have become the working folder, or one around the checkpoint.
  [[nodiscard]] std::vector<Move> guesses(const fs::path& path) const {
    std::vector<Move> moves;
    fs::path from;
    for (const fs::path& part : path.parent_path()) {
      from /= part;
      for (fs::path to = now_; to.has_filename(); to = to.parent_path())
        moves.push_back({from, to.parent_path()});
      moves.push_back({from, fs::current_path()});
    }
    return moves;
  }

  fs::path now_;
  Move folder_move_, input_move_;
  bool is_copy_;
  bool has_unmoved_input_ = false;
};

}  // namespace

Json relocated_options(const Manifest& manifest, const fs::path& folder,
                       const std::vector<Option>& declared) {
  Json options = manifest.record.at("options");
  Relocation relocation(manifest.settings.folder, folder);
  for (const Option& option : declared) {
    if (!option.is_input() || !options.contains(option.name)) continue;
    const Json& content = manifest.record.at("inputs").at(option.name);
    if (content.is_null()) continue;  // It was a pipe.
    const std::vector<std::string> digests = split(content.get<std::string>(), ' ');
    std::size_t number = 0;
    // Iterating over a single value visits just that value.
    for (Json& value : options[option.name]) {
      const auto [name, path] = option.name_and_path(value);
      const std::string& digest = digests.at(number++);
      if (!is_borrowed_name(path)) value = name + relocation.input(path, digest).string();
    }
  }
  for (const Option& option : declared) {
    if (option.type == OptionType::path && options.contains(option.name))
      options[option.name] = relocation.output(options[option.name].get<std::string>());
  }
  return options;
}

}  // namespace tessera
