// What a page of results says, as data. All its text is plain; only src/report marks it up.
#pragma once

#include <variant>

#include "core/figure.hpp"
#include "core/lines.hpp"

namespace tessera {

struct Page {
  struct Note {
    std::string text;
  };
  struct Command {
    std::string line;
  };
  struct Facts {
    Lines lines;
  };
  // Spaces count in these, as they do in a terminal.
  struct Rules {
    Lines lines;
  };
  struct Table {
    std::vector<std::string> header;
    std::vector<std::vector<std::string>> rows = {};
    bool holds_numbers = false;
  };
  using Part = std::variant<Note, Command, Facts, Rules, Table, RegionMap, Chart, Diagram, Gallery>;

  struct Section {
    std::string heading;
    std::vector<Part> parts = {};
  };

  std::string title;
  std::string subtitle;
  std::vector<Section> sections = {};
};

}  // namespace tessera
