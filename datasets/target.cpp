#include "datasets/target.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/text.hpp"

namespace tessera::datasets {
namespace {

// Classes are few, or numbered without many gaps.
bool looks_measured(const ColumnProfile& label) {
  const auto values = static_cast<double>(label.counts.size());
  const bool whole = std::ranges::all_of(
      label.counts, [](const auto& entry) { return entry.first == std::floor(entry.first); });
  return values > max_categories ||
         (values > 20 && (!whole || label.most - label.least >= 2 * values));
}

}  // namespace

Option task_option() {
  return {"task", OptionType::choice, "auto|classification|regression",
          "auto is regression where the labels are over 20 numbers that do not just count classes",
          "auto"};
}

Target fit_target(const Table& table, const Profile& profile, const std::string& task,
                  std::vector<std::string>& notices) {
  table.require_labels();
  const Column& column = table.schema().label_column();
  const ColumnProfile& label = profile.label;
  const auto refuse = [&](const std::string& why) {
    return InputError(
        fmt::format("{}: the label {} {}", table.path(), quoted_text(column.name), why));
  };
  if (profile.rows == 0)
    throw InputError(fmt::format("{}: no row with a label in {} is left for training", table.path(),
                                 quoted_text(column.name)));
  if (table.layout().classes.size() > 1 && task != "regression") return {table.layout().classes};
  if (label.least == label.most)
    throw refuse(
        fmt::format("is {} in all training rows, and one class or value leaves nothing to learn{}",
                    quoted_text(column.spell(label.least)),
                    table.format() == "memory" ? "" : "; is --label right?"));
  if (!std::isfinite(label.most - label.least)) throw refuse("spans more than a double holds");

  const bool is_number = column.kind == Column::Kind::number;
  if (task == "regression" || (task == "auto" && is_number && looks_measured(label))) {
    if (column.kind == Column::Kind::text) throw refuse("is text, and regression needs numbers");
    if (task == "auto") {
      notices.push_back(
          fmt::format("the label {} looks measured, so this is regression; --task classification "
                      "says otherwise",
                      quoted_text(column.name)));
    }
    return {{}, label.least, label.most};
  }
  if (label.counts.size() > max_categories)
    throw refuse(fmt::format("has more than {} values; use --task regression",
                             format_count(max_categories)));
  Target target;
  for (const auto& entry : label.counts) target.classes.push_back(column.spell(entry.first));
  if (target.classes.size() > 20 && 2 * target.classes.size() > profile.rows) {
    notices.push_back(fmt::format("the label {} has {} classes in {}; is --label right?",
                                  quoted_text(column.name), format_count(target.classes.size()),
                                  counted(profile.rows, "row")));
  } else if (target.classes.size() > 20 && is_number && task == "auto") {
    notices.push_back(fmt::format(
        "the label {} is taken as {} classes; if it is an amount, give --task regression",
        quoted_text(column.name), format_count(target.classes.size())));
  }
  return target;
}

Json Target::classes_or_null() const { return is_regression() ? Json() : Json(classes); }

int Target::class_named(const std::string& typed, const std::string& option) const {
  auto found = std::ranges::find(classes, typed);
  if (const auto number = parse_real(typed); number && found == classes.end())
    found = std::ranges::find(classes, Column{}.spell(*number));
  if (found != classes.end()) return static_cast<int>(found - classes.begin());
  throw InputError(fmt::format(
      "{}: there is no class {}; {}", option, quoted_text(typed),
      classes.empty() ? "the model predicts a number" : "its classes are " + some_of(classes)));
}

Json to_json(const Target& target) {
  if (target.is_regression()) return {{"least", target.least}, {"most", target.most}};
  return {{"classes", target.classes}};
}

Target target_from(const Json& json) {
  if (json.contains("classes")) return {json["classes"]};
  return {{}, json.at("least"), json.at("most")};
}

Truth::Truth(const Target& target, const Table& table)
    : target_(target), table_(table), column_(table.schema().label_column()) {
  for (const std::string& name : target.classes) numbers_.emplace(name, numbers_.size());
}

double Truth::operator()(double label, std::uint64_t place) {
  if (std::isinf(label)) throw InputError(table_.where(place) + ": the label is infinite");
  if (target_.is_regression() && !std::isnan(label)) return label;
  Label* found = &missing_;
  if (!std::isnan(label)) {
    auto known = met_.find(label);
    if (known == met_.end()) {
      const std::string name = column_.spell(label);
      auto number = numbers_.find(name);
      // Test files in C4.5's format end each row with a full stop.
      if (number == numbers_.end() && name.ends_with('.'))
        number = numbers_.find(name.substr(0, name.size() - 1));
      known = met_.emplace(label, Label{number == numbers_.end() ? unseen : number->second, name})
                  .first;
    }
    found = &known->second;
  }
  if (found->rows++ == 0) found->first_place = place;
  return found->number;
}

InputError Truth::no_such_class(double label, std::uint64_t place) const {
  return InputError(fmt::format("{}: the model has no class {}, and --from cannot add one",
                                table_.where(place), quoted_text(column_.spell(label))));
}

std::map<std::string, std::uint64_t> Truth::unseen_labels() const {
  std::map<std::string, std::uint64_t> found;
  for (const auto& [value, label] : met_) {
    if (label.number == unseen) found[label.name] = label.rows;
  }
  return found;
}

std::vector<std::string> Truth::notices() const {
  std::vector<std::string> notices, dotted, strange;
  for (const auto& [value, label] : met_) {
    if (label.number == unseen) {
      strange.push_back(fmt::format("{} ({}, from {})", quoted_text(label.name),
                                    counted(label.rows, "row"), table_.where(label.first_place)));
    } else if (!numbers_.contains(label.name)) {
      dotted.push_back(quoted_text(label.name));
    }
  }
  if (!dotted.empty()) {
    notices.push_back(fmt::format(
        "{}: training never saw the labels {}; they are taken as its own without the full stop",
        table_.path(), some_of(dotted)));
  }
  if (!strange.empty())
    notices.push_back("labels that training never saw count as errors: " + some_of(strange));
  if (missing_.rows > 0) {
    notices.push_back(fmt::format("{} without a label, from {}, {} left out",
                                  counted(missing_.rows, "row"), table_.where(missing_.first_place),
                                  missing_.rows == 1 ? "is" : "are"));
  }
  return notices;
}

}  // namespace tessera::datasets
