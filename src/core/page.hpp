// What a page of results says, as data. All its text is plain; only src/report marks it up.
#pragma once

#include <variant>

#include "core/figure.hpp"

namespace tessera {

struct Page {
  using Lines = std::vector<std::pair<std::string, std::string>>;  // as in a Report

  struct Note {
    std::string text;
  };
  struct Command {
    std::string line;
  };
  struct Facts {
    Lines lines;
  };
  // As a terminal would show them: spaces count, and a label that starts with one is a sub-item's.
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
