#include "core/lines.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tessera {

void Lines::say(std::string label, std::string text, Line::Kind kind) {
  all.push_back({std::move(label), std::move(text), kind});
}

void Lines::append(const Lines& more) { all.insert(all.end(), more.all.begin(), more.all.end()); }

std::string Lines::text() const {
  const auto label_of = [](const Line& line) {
    return (line.kind == Line::Kind::item ? "  " : "") + line.label;
  };
  std::size_t width = 0;
  for (const Line& line : all) width = std::max(width, label_of(line).size());
  std::string page;
  for (const Line& line : all)
    page += line.kind == Line::Kind::verbatim
                ? line.text + "\n"
                : fmt::format("{:<{}}  {}\n", label_of(line), width, line.text);
  return page;
}

}  // namespace tessera
