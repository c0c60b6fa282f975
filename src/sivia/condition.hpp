// Constraints joined by `and`, `or` and `all but q of`, and the statements that write them.
#pragma once

#include "sivia/names.hpp"

namespace tessera::sivia {

// One constraint, or else members of which no more than `spare` fail. With neither, it holds.
struct Condition {
  std::optional<Constraint> constraint = std::nullopt;
  std::vector<Condition> members = {};
  int spare = 0;

  static Condition any_of(std::vector<Condition> members);

  [[nodiscard]] bool always_holds() const {
    return !constraint && static_cast<int>(members.size()) <= spare;
  }
  // Drops the members that always hold, and joins an `and` within an `and`, or an `or` within an
  // `or`.
  void simplify();
  void visit(const std::function<void(Condition& leaf, Constraint&)>& look);
};

class ConditionParser {
 public:
  // Loops declare their counters in `names`, which the parser's scope must read.
  ConditionParser(ExpressionParser& parser, Names& names)
      : parser_(parser), tokens_(parser.tokens()), names_(names) {}

  Condition condition();
  // Conditions and loops, up to and with their `end`.
  std::vector<Condition> statements();

 private:
  Condition conjunction();
  Condition member();
  Condition tolerant_block();
  [[nodiscard]] bool at_group() const;
  void read_loop(std::vector<Condition>& found);
  void pass_over_loop();
  void descend();

  ExpressionParser& parser_;
  Tokens& tokens_;
  Names& names_;
  int depth_ = 0;
};

}  // namespace tessera::sivia
