#include "learn/tree/constraints.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/require.hpp"
#include "core/text.hpp"
#include "core/unicode.hpp"

namespace tessera::tree {
namespace {

// Finds the features that one option names, in the way that --ignore finds columns.
class FeatureFinder {
 public:
  FeatureFinder(const datasets::Table& table, std::string flag, std::vector<std::string>& notices)
      : table_(table), flag_(std::move(flag)), notices_(notices) {
    const datasets::Schema& schema = table.schema();
    for (int i = 0; i < std::ssize(schema.features); ++i)
      columns_.push_back({schema.features[i].name, i});
    const auto insert = [&](std::size_t place, const std::string& name) {
      columns_.insert(columns_.begin() + static_cast<std::ptrdiff_t>(place), {name, -1});
    };
    for (std::size_t i = 0; i < schema.ignored.size(); ++i)
      insert(schema.ignored[i], schema.ignored_names[i]);
    if (schema.label_position) insert(*schema.label_position, schema.label_column().name);
  }

  std::vector<int> features_in(const std::string& list) {
    std::vector<int> features;
    for (const std::string& typed : named(list).empty() ? split(list, ',') : std::vector{list}) {
      const FileColumn& column = columns_[find(typed)];
      require(column.feature >= 0,
              fmt::format("{}: {} is the label or is left out, so the model does not depend on it",
                          flag_, quoted_text(column.name)));
      require(table_.schema().features[column.feature].kind == datasets::Column::Kind::number,
              fmt::format("{}: {} holds categories, which have no order", flag_,
                          quoted_text(column.name)));
      features.push_back(column.feature);
    }
    return features;
  }

 private:
  struct FileColumn {
    std::string name;
    int feature;  // It is -1 if the column is none.
  };

  [[nodiscard]] std::vector<std::size_t> named(const std::string& typed) const {
    const std::string name = normalized(typed);
    std::vector<std::size_t> found;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (normalized(columns_[i].name) == name) found.push_back(i);
    }
    return found;
  }

  // A number counts the file's columns from 1, or is LIBSVM's index, before it is a name.
  std::size_t find(const std::string& typed) {
    const std::vector<std::size_t> by_name = named(typed);
    const std::int64_t number = parse_integer(typed).value_or(-1),
                       first = table_.schema().first_index.value_or(1);
    if (number >= first && number - first < std::ssize(columns_)) {
      const auto place = static_cast<std::size_t>(number - first);
      if (!by_name.empty() && by_name[0] != place)
        notices_.push_back(fmt::format(
            "{0} {1} is taken as column number {1}, {2}; the column named '{1}' is number {3}",
            flag_, typed, quoted_text(columns_[place].name), by_name[0] + 1));
      return place;
    }
    require(!by_name.empty(),
            fmt::format("{}: {} has no column {}; its features are {}", flag_, table_.path(),
                        quoted_text(typed), some_of(names_of(table_.schema().features))));
    require(by_name.size() == 1,
            fmt::format("{}: {} has {} columns named {}; give one by its number", flag_,
                        table_.path(), by_name.size(), quoted_text(typed)));
    return by_name[0];
  }

  const datasets::Table& table_;
  std::string flag_;
  std::vector<std::string>& notices_;
  std::vector<FileColumn> columns_;  // in the file's order
};

}  // namespace

std::vector<int> directions_of(const Parameters& given, const datasets::Table& table,
                               const datasets::Target& target, std::vector<std::string>& notices) {
  std::vector<int> directions(table.schema().features.size());
  if (!given.is_constrained()) return directions;
  require(target.classes.size() <= 2,
          fmt::format("--increasing and --decreasing are for regression or two classes, and there "
                      "are {}; if the labels are amounts, give --task regression",
                      target.classes.size()));
  for (const int direction : {1, -1}) {
    FeatureFinder finder(table, direction > 0 ? "--increasing" : "--decreasing", notices);
    for (const std::string& list : direction > 0 ? given.increasing : given.decreasing) {
      for (const int feature : finder.features_in(list)) {
        require(directions[feature] != -direction,
                quoted_text(table.schema().features[feature].name) +
                    " is both --increasing and --decreasing; to make the model ignore it, use "
                    "--ignore");
        directions[feature] = direction;
      }
    }
  }
  return directions;
}

}  // namespace tessera::tree
