// The settings that a sweep tries: all combinations of some options' values, or a sample of them.
#pragma once

#include <filesystem>

#include "core/options.hpp"

namespace tessera {

// This value stands for leaving the option out.
inline constexpr std::string_view unset_value = "default";

// One --vary: NAME=A,B,C or NAME=A;B;C for a list, or NAME=LO:HI or NAME=LO:HI:log for a range.
struct Varied {
  struct Range {
    double lower, upper;
    bool is_logarithmic;
  };

  // Throws InputError.
  Varied(const std::string& typed, const std::vector<Option>& declared);
  // The same text, in which the paths of an input lie in `folder` unless they are absolute.
  static std::string within(const std::filesystem::path& folder, const std::string& typed,
                            const std::vector<Option>& declared);

  // The same text, in which the paths of an input have lost the folders that they all share.
  [[nodiscard]] std::string without_folders() const;
  // A value as a result shows it.
  [[nodiscard]] Document shown(const std::string& value) const;

  Option option;
  std::vector<std::string> values;  // A range has none, unless it is of a few integers.
  std::optional<Range> range;

 private:
  void parse_range(const std::string& text);
  void add(const std::string& value);
};

struct Grid {
  // With `samples`, it draws so many different settings. Throws InputError.
  Grid(const std::vector<std::string>& typed, const std::vector<Option>& declared,
       std::optional<std::size_t> samples, std::uint64_t seed);

  // Gives the files that the inputs' values stand for, in their order. Throws InputError.
  void place_files(const std::vector<std::string>& paths);
  [[nodiscard]] Options apply(Options options, std::size_t setting) const;
  [[nodiscard]] bool varies(const std::string& name) const;

  std::vector<Varied> varied;
  std::vector<std::vector<std::string>> settings;  // The last option changes fastest.

 private:
  [[nodiscard]] std::vector<std::string> combination(std::uint64_t number) const;
  void draw(std::size_t samples, std::uint64_t seed);

  std::map<std::pair<std::size_t, std::string>, std::string> files_;  // by option and value
};

}  // namespace tessera
