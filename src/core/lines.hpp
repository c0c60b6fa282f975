// Lines of text for a person, each with a label.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace tessera {

struct Line {
  // An item belongs to the fact above it, and a row of a drawing to the item above it. A
  // verbatim line is in a format that other programs read, and has no label.
  enum class Kind : std::uint8_t { fact, item, drawing, verbatim };

  std::string label, text;
  Kind kind = Kind::fact;
};

struct Lines {
  void say(std::string label, std::string text, Line::Kind kind = Line::Kind::fact);
  void item(std::string label, std::string text) {
    say(std::move(label), std::move(text), Line::Kind::item);
  }
  void verbatim(std::string text) { say("", std::move(text), Line::Kind::verbatim); }
  void append(const Lines& more);
  // The labels stand in a column of their own, where items are indented.
  [[nodiscard]] std::string text() const;

  std::vector<Line> all = {};
};

}  // namespace tessera
