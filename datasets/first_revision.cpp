#include "datasets/first_revision.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace tessera::datasets {
namespace {

std::string content_of(const Column& column) {
  if (column.kind == Column::Kind::text)
    return counted(column.categories.size(), "category", "categories");
  return column.kind == Column::Kind::code ? "numbered categories" : column.type_name() + "s";
}

std::string difference(const Column& before, const Column& now) {
  if (before.kind == now.kind && before.categories == now.categories) return {};
  return fmt::format("the column {} held {}, and now holds {}{}", quoted_text(now.name),
                     content_of(before), content_of(now),
                     content_of(before) == content_of(now) ? " that are spelt otherwise" : "");
}

std::string difference(const Table& before, const Table& now) {
  const Schema &old = before.schema(), &fresh = now.schema();
  for (const auto& [one, other, how] :
       {std::tuple{&old, &fresh, "was a feature, and is now left out as an identifier"},
        {&fresh, &old, "was left out, and is now a feature"}}) {
    for (const std::string& name : other->ignored_names) {
      if (std::ranges::count(one->features, name, &Column::name) > 0 &&
          old.ignored != fresh.ignored)
        return fmt::format("the column {} {}", quoted_text(name), how);
    }
  }
  if (old.ignored != fresh.ignored || old.features.size() != fresh.features.size())
    return "its features are now " + some_of(names_of(fresh.features));
  for (std::size_t i = 0; i < old.features.size(); ++i) {
    if (std::string found = difference(old.features[i], fresh.features[i]); !found.empty())
      return found;
  }
  if (std::string found = difference(old.label_column(), fresh.label_column()); !found.empty())
    return found;
  if (before.rows() == now.rows()) return {};
  return fmt::format("the column {} had {}, and now has {}", quoted_text(fresh.features[0].name),
                     counted(before.rows(), "row"), format_count(now.rows()));
}

}  // namespace

std::string reading_difference(const Readers& readers, const std::vector<std::string>& paths,
                               Reading reading) {
  reading.is_first_revision = true;
  const Table before(readers, paths, reading);
  reading.is_first_revision = false;
  try {
    return difference(before, Table(readers, paths, reading));
  } catch (const InputError& error) {
    return error.what();
  }
}

}  // namespace tessera::datasets
