// Parses conditions, and the statements that write them.
#pragma once

#include "formats/names.hpp"
#include "ir/condition.hpp"

namespace tessera {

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

}  // namespace tessera
