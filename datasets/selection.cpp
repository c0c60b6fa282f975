#include "datasets/selection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/error.hpp"
#include "core/text.hpp"

namespace tessera::datasets {
namespace {

class Chooser {
 public:
  Chooser(const std::string& path, const Layout& layout, const Reading& reading)
      : path_(path), layout_(layout), reading_(reading), width_(layout.width) {
    made_.feature_of.assign(width_, Selection::unused);
    for (std::size_t column = 0; column < layout.names.size(); ++column)
      by_name_.emplace(layout.names[column], column);
  }

  Selection choose() {
    Schema& schema = made_.schema;
    schema.named = !layout_.names.empty();
    schema.first_index = layout_.first_index;
    schema.missing_marks = reading_.missing_marks;
    set_label(layout_.labels_apart ? label_apart() : width_ - 1);
    if (made_.label) schema.label = Column{name_of(*made_.label)};
    if (made_.label != width_) schema.label_position = made_.label;

    std::vector<bool> ignored(width_ + 1);
    for (const std::size_t column : find_all("ignore", reading_.ignore)) {
      if (column == made_.label)
        throw InputError(fmt::format("--ignore {} names the label; choose another with --label",
                                     name_of(column)));
      ignored[column] = true;
    }
    if (layout_.numbers_rows && !ignored[0] && made_.label != 0) {
      ignored[0] = true;
      made_.notices.push_back(
          path_ + ": the first column has no name and only tells rows apart, so it is left out");
    }
    for (std::size_t column = 0; column < width_; ++column) {
      if (column == made_.label) continue;
      if (ignored[column]) {
        schema.ignored.push_back(schema.features.size() + schema.ignored.size());
        schema.ignored_names.push_back(name_of(column));
      } else {
        made_.feature_of[column] = static_cast<int>(schema.features.size());
        schema.features.push_back({name_of(column)});
      }
    }
    if (schema.features.empty()) {
      throw InputError(fmt::format("{} has no column of features{}", path_,
                                   width_ == 1 && !layout_.labels_apart
                                       ? "; if it has more than one column, give --separator"
                                       : ""));
    }
    std::vector<std::size_t> codes = find_all("categorical", reading_.categorical);
    codes.insert(codes.end(), layout_.codes.begin(), layout_.codes.end());
    for (const std::size_t number : codes) {
      if (Column* column = made_.column(number)) column->kind = Column::Kind::code;
    }
    return std::move(made_);
  }

  Selection match(const Schema& known) {
    made_.schema = known;
    if (known.named && !layout_.names.empty()) {
      match_names(known);
    } else {
      match_places(known);
    }
    if (!known.label) made_.label.reset();
    return std::move(made_);
  }

 private:
  [[nodiscard]] std::string name_of(std::size_t column) const {
    if (column == width_) return layout_.label_name.value_or("label");
    return layout_.names.empty() ? fmt::format("x{}", column + layout_.first_index.value_or(1))
                                 : layout_.names[column];
  }

  [[nodiscard]] std::optional<std::size_t> label_apart() const {
    return layout_.label_name ? std::optional(width_) : std::nullopt;
  }

  void set_label(std::optional<std::size_t> usual) {
    const std::string& typed = reading_.label;
    made_.label = typed.empty()     ? usual
                  : typed == "none" ? std::nullopt
                                    : std::optional(find("label", typed));
  }

  [[nodiscard]] std::optional<std::size_t> named(const std::string& name) const {
    if (by_name_.count(name) > 1) {
      throw InputError(fmt::format("{} has {} columns named {}; give each its own name", path_,
                                   by_name_.count(name), quoted_text(name)));
    }
    if (const auto found = by_name_.find(name); found != by_name_.end()) return found->second;
    return name == layout_.label_name ? std::optional(width_) : std::nullopt;
  }

  // A number counts columns from 1, or is LIBSVM's index, before it is a name.
  std::size_t find(const std::string& option, const std::string& typed) {
    const bool made_up = layout_.names.empty() && typed.starts_with('x');
    const std::int64_t number =
        parse_integer(typed.substr(made_up ? 1 : 0)).value_or(-1) - layout_.first_index.value_or(1);
    const auto by_name = named(typed);
    if (number >= 0 && static_cast<std::size_t>(number) < width_) {
      if (by_name && *by_name != static_cast<std::size_t>(number)) {
        made_.notices.push_back(fmt::format(
            "--{0} {1} is taken as column number {1}, {2}; the column named '{1}' is number {3}",
            option, typed, quoted_text(name_of(number)), *by_name + 1));
      }
      return number;
    }
    if (by_name) return *by_name;
    throw InputError(fmt::format("--{}: {} has no column {}; {}", option, path_, quoted_text(typed),
                                 layout_.names.empty()
                                     ? fmt::format("it has no header, so give a number up to {}",
                                                   width_ - 1 + layout_.first_index.value_or(1))
                                     : "its columns are " + some_of(layout_.names)));
  }

  std::vector<std::size_t> find_all(const std::string& option,
                                    const std::vector<std::string>& lists) {
    std::vector<std::size_t> found;
    for (const std::string& list : lists) {
      for (const std::string& typed :
           by_name_.contains(list) ? std::vector{list} : split(list, ','))
        found.push_back(find(option, typed));
    }
    return found;
  }

  void match_names(const Schema& known) {
    const auto label =
        known.label && reading_.label.empty() ? named(known.label->name) : std::nullopt;
    set_label(label ? label : label_apart());
    // Columns that share a name are taken in their order, if the file has just as many.
    std::map<std::string, std::size_t> wanted, taken;
    for (const Column& column : known.features) ++wanted[column.name];
    std::vector<std::string> absent, unknown;
    for (std::size_t feature = 0; feature < known.features.size(); ++feature) {
      const std::string& name = known.features[feature].name;
      const auto column =
          wanted[name] > 1 && wanted[name] == by_name_.count(name)
              ? std::next(by_name_.lower_bound(name), static_cast<std::ptrdiff_t>(taken[name]++))
                    ->second
              : named(name);
      if (!column || column == width_ || column == made_.label ||
          made_.feature_of[*column] != Selection::unused) {
        absent.push_back(quoted_text(name));
      } else {
        made_.feature_of[*column] = static_cast<int>(feature);
      }
    }
    for (std::size_t column = layout_.numbers_rows ? 1 : 0; column < width_; ++column) {
      if (made_.column(column) == nullptr &&
          std::ranges::count(known.ignored_names, name_of(column)) == 0)
        unknown.push_back(quoted_text(name_of(column)));
    }
    if (!absent.empty()) {
      throw InputError(fmt::format(
          "{} lacks {} that training had: {}{}", path_, counted(absent.size(), "column"),
          some_of(absent), unknown.empty() ? "" : "; its other columns are " + some_of(unknown)));
    }
    if (!unknown.empty())
      made_.notices.push_back(fmt::format("{}: columns that training did not have are left out: {}",
                                          path_, some_of(unknown)));
  }

  void match_places(const Schema& known) {
    const std::size_t features = known.features.size();
    const std::size_t with_ignored = features + known.ignored.size();
    const std::size_t first = layout_.numbers_rows && known.ignored.empty() ? 1 : 0;
    std::optional<std::size_t> usual = label_apart();
    if (!layout_.labels_apart && known.label && width_ - first == with_ignored + 1)
      usual = first + known.label_position.value_or(with_ignored);
    set_label(usual);

    const std::size_t count = width_ - first - (made_.label && made_.label != width_ ? 1 : 0);
    const bool open_ended = layout_.first_index || (known.first_index && layout_.labels_apart);
    if (count != with_ignored && count != features && !open_ended) {
      throw InputError(fmt::format(
          "{} has {}, and training had {}{}", path_, counted(width_, "column"),
          counted(features, "feature"),
          known.ignored.empty() ? "" : fmt::format(" and {} more left out", known.ignored.size())));
    }
    const bool has_ignored = count == with_ignored || layout_.format == "LIBSVM";
    std::size_t place = 0;
    std::size_t feature = 0;
    for (std::size_t column = first; column < width_ && feature < features; ++column) {
      if (column == made_.label) continue;
      if (!has_ignored || !std::ranges::binary_search(known.ignored, place++))
        made_.feature_of[column] = static_cast<int>(feature++);
    }
    if (count > with_ignored) {
      made_.notices.push_back(fmt::format("{}: the last {} that training did not have {} left out",
                                          path_, counted(count - with_ignored, "feature"),
                                          count - with_ignored == 1 ? "is" : "are"));
    }
  }

  const std::string& path_;
  const Layout& layout_;
  const Reading& reading_;
  std::size_t width_;
  std::multimap<std::string, std::size_t> by_name_;
  Selection made_;
};

}  // namespace

Column* Selection::column(std::size_t number) {
  if (number == label) return schema.label ? &*schema.label : nullptr;
  return number < feature_of.size() && feature_of[number] != unused
             ? &schema.features[feature_of[number]]
             : nullptr;
}

Selection choose_columns(const std::string& path, const Layout& layout, const Reading& reading) {
  return Chooser(path, layout, reading).choose();
}

Selection match_columns(const std::string& path, const Layout& layout, const Reading& reading,
                        const Schema& known) {
  return Chooser(path, layout, reading).match(known);
}

}  // namespace tessera::datasets
