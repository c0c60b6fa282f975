#include "datasets/selection.hpp"

#include <fmt/core.h>

#include <utility>

#include "core/blanks.hpp"
#include "core/column_names.hpp"
#include "core/error.hpp"
#include "core/require.hpp"
#include "core/text.hpp"
#include "core/unicode.hpp"
#include "datasets/feature_names.hpp"

namespace tessera::datasets {
namespace {

void require_one_unit(const std::string& path, const Column* column, const Column& held,
                      std::string_view others_have) {
  if (column != nullptr && column->kind == Column::Kind::number &&
      !have_one_unit(column->calendar, held.calendar))
    throw InputError(fmt::format("{}: the column {} holds {}s, and {} {}s there", path,
                                 quoted_text(column->name), held.type_name(), others_have,
                                 column->type_name()));
}

class Chooser {
 public:
  Chooser(const std::string& path, const Layout& layout, const Reading& reading)
      : path_(path), layout_(layout), reading_(reading), width_(layout.width) {
    made_.feature_of.assign(width_, Selection::unused);
    for (std::size_t column = 0; column < layout.names.size(); ++column)
      by_name_.emplace(normalized(layout.names[column]), column);
    find_kept();
  }

  Selection choose() {
    Schema& schema = made_.schema;
    if (!reading_.names_file.empty()) {
      take_names();
    } else if (layout_.origin && layout_.names.empty()) {
      given_names_ = names_of(layout_.origin->features);  // as they were given to `convert`
    }
    schema.named = !layout_.names.empty();
    schema.first_index = layout_.first_index;
    schema.missing_marks = reading_.missing_marks;
    set_label(layout_.labels_apart || !reading_.ends_with_label
                  ? label_apart()
                  : width_ - 1 - layout_.trailing_indices);
    if (made_.label) schema.label = Column{name_of(*made_.label)};
    if (made_.label != width_) schema.label_position = made_.label;
    if (reading_.decimal != 0) schema.decimal = {reading_.decimal};

    std::vector<bool> ignored(width_ + 1);
    for (const std::size_t column : find_all("ignore", reading_.ignore)) {
      if (column == made_.label)
        throw InputError(fmt::format("--ignore {} names the label; choose another with --label",
                                     name_of(column)));
      ignored[column] = true;
    }
    set_weight();
    for (std::size_t column = 0; column < width_; ++column) {
      if (column == made_.label) continue;
      if (column == made_.weight) ignored[column] = true;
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
                                       ? "; if it has more than one column, give --separator, and "
                                         "if it has no label, --label none"
                                       : ""));
    }
    // A converted file stands for its source, whose other files must still fit.
    if (layout_.origin && made_.label == label_apart() && schema.ignored.empty()) {
      schema.label_position = layout_.origin->label_position;
      schema.ignored = layout_.origin->ignored;
      schema.ignored_names = layout_.origin->ignored_names;
      schema.identifiers = layout_.origin->identifiers;
      schema.shown_decimal = layout_.origin->shown_decimal;
    }
    for (const auto& [number, declared] : layout_.declared) {
      if (Column* column = made_.column(number)) {
        const std::string name = std::exchange(*column, declared).name;
        column->name = name;
      }
    }
    std::vector<std::size_t> codes = find_all("categorical", reading_.categorical);
    codes.insert(codes.end(), layout_.codes.begin(), layout_.codes.end());
    for (const std::size_t number : codes) {
      if (Column* column = made_.column(number)) column->kind = Column::Kind::code;
    }
    made_.asked_for = find_all("include", reading_.include);
    made_.asked_for.insert(made_.asked_for.end(), codes.begin(), codes.end());
    for (const std::size_t number : find_all("text", reading_.text)) {
      require(
          number < width_ && made_.feature_of[number] != Selection::unused,
          fmt::format("--text {} names the label, or a column that is left out; is --label right?",
                      name_of(number)));
      *made_.column(number) = {.name = name_of(number), .is_free_text = true};
    }
    if (schema.label && reading_.has_label_lists)
      schema.label = {.name = schema.label->name, .kind = Column::Kind::text, .is_list = true};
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
    for (const auto& [number, declared] : layout_.declared)
      require_one_unit(path_, made_.column(number), declared, "training had");
    set_weight();
    return std::move(made_);
  }

 private:
  void take_names() {
    require(layout_.names.empty(),
            fmt::format("--feature-names is for a file without names, and {} has a header", path_));
    given_names_ = read_feature_names(reading_);
    set_label(layout_.labels_apart || !reading_.ends_with_label ? label_apart() : width_ - 1);
    const bool has_label = made_.label.value_or(width_) < width_;
    const std::size_t features = width_ - (has_label ? 1 : 0);
    // LIBSVM's rows may never reach the last features.
    require(
        given_names_.size() == features || (layout_.is_sparse && given_names_.size() > features),
        fmt::format("--feature-names gives {}, and {} has {}", counted(given_names_.size(), "name"),
                    path_, counted(features, "feature")));
    if (has_label)
      given_names_.insert(
          given_names_.begin() + static_cast<std::ptrdiff_t>(made_.label.value_or(0)), "label");
    for (std::size_t column = 0; column < width_; ++column)
      by_name_.emplace(normalized(given_names_[column]), column);
  }

  [[nodiscard]] std::string name_of(std::size_t column) const {
    if (column == width_) return layout_.label_name.value_or("label");
    if (!given_names_.empty()) return given_names_[column];
    return layout_.names.empty() ? fmt::format("x{}", column + layout_.first_index.value_or(1))
                                 : layout_.names[column];
  }

  // As pandas and R write their index, and as pandas reads it back.
  [[nodiscard]] bool numbers_rows(std::size_t column) const {
    return (column == 0 && layout_.numbers_rows) ||
           (!layout_.names.empty() && layout_.names[column].starts_with("Unnamed: 0"));
  }

  void set_weight() {
    if (reading_.weights.empty() || layout_.has_weights) return;
    made_.weight = find("weights", reading_.weights);
    if (made_.weight == made_.label || made_.weight == width_)
      throw InputError("--weights names the label; give another column");
    made_.weight_column.name = name_of(made_.weight.value_or(0));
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

  [[nodiscard]] std::optional<std::size_t> named(const std::string& typed) const {
    const std::string name = normalized(typed);
    if (by_name_.count(name) > 1) {
      throw InputError(fmt::format("{} has {} columns named {}; give each its own name", path_,
                                   by_name_.count(name), quoted_text(name)));
    }
    if (const auto found = by_name_.find(name); found != by_name_.end()) return found->second;
    if (!header_) header_.emplace(layout_.names);
    if (const auto column = header_->find(name, path_)) return column;
    return typed == layout_.label_name ? std::optional(width_) : std::nullopt;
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
    require(option != "label" || !reading_.has_label_lists || typed.find(',') == std::string::npos,
            "--multi-label takes one column that lists each row's classes, as in sport;local");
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

  void find_kept() {
    for (const std::string& list : reading_.keep) {
      for (const std::string& typed :
           by_name_.contains(list) ? std::vector{list} : split(list, ',')) {
        // LIBSVM's rows leave out their zeros, so any index is a column.
        const std::int64_t index =
            parse_integer(typed.substr(typed.starts_with('x') ? 1 : 0)).value_or(-1);
        if (layout_.format == "LIBSVM" && index >= layout_.first_index) {
          made_.kept.push_back({static_cast<std::size_t>(index - layout_.first_index.value_or(1)),
                                fmt::format("x{}", index)});
          continue;
        }
        const std::size_t column = find("keep", typed);
        made_.kept.push_back(
            {column == width_ ? KeptColumn::labels_apart : column, name_of(column)});
      }
    }
  }

  [[nodiscard]] bool is_kept(std::size_t column) const {
    return std::ranges::count(made_.kept, column, &KeptColumn::number) > 0;
  }

  // Another library's model has no name for its label, which is then a last column that is the only
  // one beside the features.
  [[nodiscard]] std::optional<std::size_t> known_label(const Schema& known) const {
    if (!known.label_column().name.empty() || known.label_position)
      return named(known.label_column().name);
    const auto is_last = [&](const Column& column) { return named(column.name) == width_ - 1; };
    return width_ == known.features.size() + 1 && !layout_.labels_apart &&
                   std::ranges::none_of(known.features, is_last)
               ? std::optional(width_ - 1)
               : std::nullopt;
  }

  // This is only a hint, as `_id` and `id` may well be two columns.
  [[nodiscard]] bool may_have_lost_blanks(const std::string& name) const {
    const std::size_t start = name.find_first_not_of('_');
    if (!layout_.has_lines || start == std::string::npos) return false;
    const std::string bare = name.substr(start, name.find_last_not_of('_') + 1 - start);
    return bare != name && named(bare);
  }

  void match_names(const Schema& known) {
    const auto label = known.label && reading_.label.empty() ? known_label(known) : std::nullopt;
    set_label(label ? label : label_apart());
    // Columns that share a name are taken in their order, if the file has just as many.
    std::map<std::string, std::size_t> wanted, taken;
    for (const Column& column : known.features) ++wanted[normalized(column.name)];
    std::vector<std::string> absent, unknown;
    bool has_lost_blanks = false;
    for (std::size_t feature = 0; feature < known.features.size(); ++feature) {
      const std::string name = normalized(known.features[feature].name);
      const auto column =
          wanted[name] > 1 && wanted[name] == by_name_.count(name)
              ? std::next(by_name_.lower_bound(name), static_cast<std::ptrdiff_t>(taken[name]++))
                    ->second
              : named(name);
      if (!column || column == width_ || column == made_.label ||
          made_.feature_of[*column] != Selection::unused) {
        absent.push_back(quoted_text(name));
        has_lost_blanks = has_lost_blanks || may_have_lost_blanks(name);
      } else {
        made_.feature_of[*column] = static_cast<int>(feature);
      }
    }
    for (std::size_t column = 0; column < width_; ++column) {
      if (!numbers_rows(column) && !is_kept(column) && made_.column(column) == nullptr &&
          std::ranges::count(known.ignored_names, name_of(column)) == 0)
        unknown.push_back(quoted_text(name_of(column)));
    }
    if (!absent.empty()) {
      throw InputError(fmt::format(
          "{} lacks {} that the model has: {}{}{}", path_, counted(absent.size(), "column"),
          some_of(absent), unknown.empty() ? "" : "; its other columns are " + some_of(unknown),
          has_lost_blanks
              ? ". A text file loses the blanks at the ends of its names, which LightGBM "
                "writes as underscores; use the model's names, or give Parquet"
              : ""));
    }
    if (!unknown.empty())
      made_.notices.push_back(fmt::format(
          "{}: columns that the model does not have are left out: {}", path_, some_of(unknown)));
  }

  // Among these columns of a table of text.
  [[nodiscard]] std::optional<std::size_t> label_place(
      const Schema& known, const std::vector<std::size_t>& columns) const {
    if (!known.label) return std::nullopt;
    if (const auto by_name = named(known.label->name); by_name && !known.label->name.empty())
      return by_name;
    const std::size_t features = known.features.size();
    const std::size_t with_ignored = features + known.ignored.size();
    const std::size_t place = known.label_position.value_or(with_ignored);
    if (columns.size() == with_ignored + 1) return columns.at(place);
    if (columns.size() != features + 1) return std::nullopt;
    if (known.ignored.size() == 1) {
      throw InputError(
          fmt::format("{} has one column more than the features, which may be the label or {}, "
                      "which training left out; say which with --label NUMBER or --label none",
                      path_, quoted_text(known.ignored_names.at(0))));
    }
    return columns.at(place -
                      (std::ranges::lower_bound(known.ignored, place) - known.ignored.begin()));
  }

  // The columns that are matched by their place. Those that are kept have no part in that, if the
  // file has just so many more than training had.
  std::vector<std::size_t> columns_to_match(const Schema& known) {
    const bool is_label_settled = layout_.labels_apart || !reading_.label.empty();
    if (is_label_settled) {
      set_label(label_apart());
    } else if (known.label && !known.label->name.empty()) {
      made_.label = named(known.label->name);
    }
    std::vector<std::size_t> all, others;
    for (std::size_t column = layout_.numbers_rows && known.ignored.empty() ? 1 : 0;
         column < width_; ++column) {
      all.push_back(column);
      if (column == made_.label || !is_kept(column)) others.push_back(column);
    }
    const std::size_t wanted = known.features.size() + known.ignored.size();
    if (others == all || all.size() <= wanted || layout_.first_index) return all;
    if (is_label_settled || made_.label || !known.label)
      return others.size() == wanted + (made_.label.value_or(width_) < width_ ? 1 : 0) ? others
                                                                                       : all;
    if (others.size() > wanted) return others;
    if (all.size() == wanted + 1 && !known.ignored.empty()) return all;
    // The column that would be the label is kept, so it is no feature either way.
    const std::size_t place = known.label_position.value_or(wanted);
    if (others.size() == wanted && is_kept(place == wanted            ? all.back()
                                           : all.size() == wanted + 1 ? all[place]
                                                                      : width_))
      return others;
    throw InputError(
        fmt::format("{} is matched by the places of its columns, so those of --keep may be "
                    "features, beside a label, or may be none; say which with --label NUMBER or "
                    "--label none",
                    path_));
  }

  void match_places(const Schema& known) {
    const std::size_t features = known.features.size();
    const std::size_t with_ignored = features + known.ignored.size();
    const std::vector<std::size_t> columns = columns_to_match(known);
    if (!layout_.labels_apart && reading_.label.empty()) made_.label = label_place(known, columns);
    if (known.named == layout_.names.empty() && !layout_.labels_apart) {
      made_.notices.push_back(fmt::format(
          "{}: only {} a header, so columns are matched by their place, with {}", path_,
          known.named ? "training had" : "this file has",
          made_.label ? fmt::format("the label in column {}", *made_.label + 1) : "no label"));
    }

    const std::size_t count = columns.size() - (made_.label && made_.label != width_ ? 1 : 0);
    const bool open_ended = layout_.first_index || (known.first_index && layout_.labels_apart);
    if (count != with_ignored && count != features && !open_ended) {
      throw InputError(fmt::format(
          "{} has {}, and the model has {}{}", path_, counted(width_, "column"),
          counted(features, "feature"),
          known.ignored.empty() ? "" : fmt::format(" and {} more left out", known.ignored.size())));
    }
    const bool has_ignored =
        count == with_ignored || (layout_.format == "LIBSVM" && known.first_index);
    std::size_t place = 0;
    std::size_t feature = 0;
    for (const std::size_t column : columns) {
      if (column == made_.label || feature == features) continue;
      if (!has_ignored || !std::ranges::binary_search(known.ignored, place++))
        made_.feature_of[column] = static_cast<int>(feature++);
    }
    if (count > with_ignored) {
      made_.notices.push_back(
          fmt::format("{}: the last {} that training did not have {} left out", path_,
                      counted(count - with_ignored, "feature"),
                      count - with_ignored == 1 ? "is" : "are") +
          (layout_.first_index
               ? ""
               : "; if training's indices counted from 0, train with --first-index 0"));
    }
  }

  const std::string& path_;
  const Layout& layout_;
  const Reading& reading_;
  std::size_t width_;
  std::vector<std::string> given_names_;
  std::multimap<std::string, std::size_t> by_name_;
  mutable std::optional<ColumnNames> header_;  // Most tables never need it.
  Selection made_;
};

}  // namespace

Column* Selection::column(std::size_t number) {
  if (number == weight) return &weight_column;
  if (number == label) return schema.label ? &*schema.label : nullptr;
  return number < feature_of.size() && feature_of[number] != unused
             ? &schema.features[feature_of[number]]
             : nullptr;
}

std::vector<KeptColumn> Selection::verbatim() const {
  std::vector<KeptColumn> all = kept;
  all.insert(all.end(), texts.begin(), texts.end());
  return all;
}

void Selection::leave_out_identifier(std::size_t number) {
  const int feature = std::exchange(feature_of[number], unused);
  for (int& later : feature_of) later -= later > feature ? 1 : 0;
  const std::size_t place = number - (label && *label < number ? 1 : 0);
  const auto before = std::ranges::lower_bound(schema.ignored, place) - schema.ignored.begin();
  schema.ignored.insert(schema.ignored.begin() + before, place);
  schema.ignored_names.insert(schema.ignored_names.begin() + before, schema.features[feature].name);
  schema.identifiers.push_back(schema.features[feature].name);
  schema.features.erase(schema.features.begin() + feature);
}

void require_readable(const std::string& path, const Layout& layout, Selection& selection) {
  for (const auto& [number, content] : layout.unreadable) {
    if (std::ranges::count(selection.kept, number, &KeptColumn::number) > 0)
      throw InputError(fmt::format(
          "--keep: the column {} of {} holds {}, and a cell must be one number, text or date",
          quoted_text(layout.names.at(number)), path, content));
    if (const Column* column = selection.column(number))
      throw InputError(
          fmt::format("{}: the column {} holds {}, and a cell must be one number, text or date; "
                      "{}",
                      path, quoted_text(column->name), content,
                      column->is_list ? "join each row's labels into one text, with ; between them"
                                      : "flatten it, or leave it out with --ignore"));
  }
}

void require_like_types(const std::string& path, const Layout& layout, Selection& selection) {
  const auto require_like = [&](std::size_t number, const Column& held) {
    require_one_unit(path, selection.column(number), held, "other files have");
  };
  for (const std::size_t number : layout.integers) require_like(number, {});
  if (!layout.is_frame) return;
  for (const auto& [number, declared] : layout.declared) require_like(number, declared);
}

Selection select_columns(const std::string& path, const Layout& layout, const Reading& reading,
                         const Schema* known) {
  Chooser chooser(path, layout, reading);
  Selection made = known != nullptr ? chooser.match(*known) : chooser.choose();
  require_readable(path, layout, made);
  const std::vector<Column>& features = made.schema.features;
  for (std::size_t feature = 0; feature < features.size(); ++feature) {
    if (!features[feature].is_free_text) continue;
    const auto column = std::ranges::find(made.feature_of, feature);
    require(column != made.feature_of.end() && !layout.is_sparse,
            fmt::format("{} has sparse rows of numbers, and no text for the column {}", path,
                        quoted_text(features[feature].name)));
    made.texts.push_back(
        {static_cast<std::size_t>(column - made.feature_of.begin()), features[feature].name});
  }
  return made;
}

}  // namespace tessera::datasets
