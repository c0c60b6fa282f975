// A model's outputs as nodes of a formula, and the conditions that name a class.
#pragma once

#include "bounds/formula.hpp"
#include "formats/condition.hpp"

namespace tessera::prove {

class Outputs {
 public:
  // The formula's inputs from `first` on are the model's.
  Outputs(const Enclosure& model, Formula& formula, int first = 0)
      : model_(model), formula_(formula), first_(first) {}

  // The outputs that only mark a class are not counted.
  [[nodiscard]] int count() const { return model_.outputs() / (model_.marks_classes() ? 2 : 1); }
  Formula::Id node(int number);
  // The output that a node is, if it is one.
  [[nodiscard]] std::optional<int> number_of(Formula::Id id) const {
    return numbers_.contains(id) ? std::optional(numbers_.at(id)) : std::nullopt;
  }

  // Where the model's answer is, or is not, this class. A tie goes to the first.
  Condition answers(int number, bool holds);

  // A link that always rises keeps the order of two outputs, so that is the sign of one difference.
  void compare_before_link(Constraint& constraint);
  // Makes a constraint on a max or a min, such as max(y0, y2) <= y1, into one on each operand.
  void split_extremes(Condition& leaf);
  // What the model's own kernel bounds for this node, if it can.
  [[nodiscard]] std::optional<Enclosure::Output> direct(Formula::Id id) const;

 private:
  Formula::Id softmax(int number);
  // Whether the node is surely defined everywhere.
  [[nodiscard]] bool is_total(Formula::Id id) const;

  const Enclosure& model_;
  Formula& formula_;
  int first_;
  std::map<Formula::Id, int> numbers_;
};

// The limit on a value that is the same as this limit on its link, which is no softmax.
Limit before_link(Activation link, const Limit& limit, bool is_upper);

// Its outputs are the model's after its link.
std::shared_ptr<const Enclosure> readout_of(const std::shared_ptr<const Enclosure>& model);

// Bounds on each output at a point, where every input is fixed.
std::vector<Enclosed> outputs_at(const Enclosure& function, const Domain& point);

struct PointValue {
  Enclosed range;
  bool is_defined;  // It is true only where that is proved.
};

// The same for any request in which every variable is fixed.
std::vector<PointValue> values_at(const Enclosure& function, const Enclosure::Request& request);

}  // namespace tessera::prove
