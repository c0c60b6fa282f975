// A problem while its text is read: its variables, the names that conditions may use, and the
// conditions so far.
#pragma once

#include "formats/minibex.hpp"
#include "prove/outputs.hpp"

namespace tessera::prove {

// Its members throw InputError.
class Draft : public Minibex {
 public:
  // A Minibex file; or without a path, the variables that `ranges` name, or else those in `texts`.
  Draft(const std::string& path, const Ranges& ranges, const std::vector<std::string>& texts,
        const ConstantColumns& constants);
  // A model on these inputs.
  Draft(std::shared_ptr<const Enclosure> own_model, Domain inputs);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  // Adds conditions that were given with this flag.
  void add(const std::vector<std::string>& texts, const char* flag);
  Formula::Id read_value(const std::string& text, const char* flag);

  std::shared_ptr<const Enclosure> model;  // These two are empty for a formula.
  std::optional<Outputs> outputs;
  std::vector<std::string> notices;

 private:
  [[nodiscard]] std::optional<Formula::Id> find_in_model(const std::string& name);
  [[nodiscard]] std::string respelt(std::string text) const;
  void tell_namesake(const std::string& name, bool is_output);

  Scope scope_;
};

// x0, x1, ..., without ranges.
Domain inputs_of_network(int count);

}  // namespace tessera::prove
