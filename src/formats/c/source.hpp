// What the C files of all models share: the interface, the names, and tables of constants.
#pragma once

#include <string>
#include <vector>

#include "ir/model.hpp"

namespace tessera {

// In all code that it is given, `@` stands for the prefix and an underscore, `$inputs` for
// the parameters that give a row, and `$arguments` for their names. Users' text enters
// only as string literals.
class CSource {
 public:
  // `model` says in words what the file holds.
  CSource(std::string prefix, const datasets::Schema& schema, const datasets::Target& target,
          const std::string& model, ScoreKind scores);

  void add(std::string_view code);
  // Defines `double @exp(double)`.
  void add_exponential();
  void add_constant(const std::string& name, std::int64_t value);
  // A table of integers gets the narrowest type that holds them.
  void add_table(const std::string& name, const std::vector<std::int64_t>& values);
  void add_table(const std::string& name, const std::vector<double>& values);
  // `type` is that of an entry, with any `static`.
  void add_texts(const std::string& type, const std::string& name, std::vector<std::string> texts);

  // Adds the functions that users call, and returns the whole file. In regression the code so far
  // defines `double @value(row)`, and otherwise `int @classify(row, scores)`.
  std::string finish();

  [[nodiscard]] bool has_texts() const { return texts_ > 0; }
  static std::string literal(double value);

 private:
  void add_names(const datasets::Schema& schema);
  void add_table(const std::string& type, const std::string& name, std::vector<std::string> values,
                 const char* filler);

  std::string prefix_;
  const datasets::Target& target_;
  ScoreKind scores_;
  std::int64_t texts_;  // the columns of free text
  std::string text_;
};

}  // namespace tessera
