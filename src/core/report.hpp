// What a command has to say: the same facts for a program and for a person.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "core/json.hpp"

namespace tessera {

struct Report {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
  Json values = Json::object();
  std::vector<std::pair<std::string, std::string>> lines;  // a label and its text
  Status status = Status::done;

  void say(std::string label, std::string text) {
    lines.emplace_back(std::move(label), std::move(text));
  }

  // The two as the command prints them.
  [[nodiscard]] std::string json() const;
  [[nodiscard]] std::string text() const;
};

}  // namespace tessera
