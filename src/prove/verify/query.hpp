// Whether any input meets a condition on networks, in the form that the search takes: one graph
// from the free inputs to the values that are constrained, and a condition for each starting box.
#pragma once

#include "ir/condition.hpp"
#include "ir/graph_builder.hpp"

namespace tessera::prove::verify {

// The formula's variables are the networks' inputs, one network after another, and its inputs are
// their outputs before their links.
struct Statement {
  Formula formula;
  Condition condition;
  Domain inputs;  // They may be unbounded, if the condition bounds them.
  std::vector<Graph> networks;
};

// A condition as a list, in which each gate comes before its members.
struct Clause {
  [[nodiscard]] bool is_gate() const { return target < 0; }
  [[nodiscard]] int output() const { return target / 2; }
  [[nodiscard]] double sign() const { return target % 2 == 0 ? 1 : -1; }

  int end = 0;    // the place after its last member
  int spare = 0;  // A gate holds if no more than so many members fail.
  // Any other holds where sign() times its output is at most the limit, or with `strict` below it.
  int target = -1;
  Enclosed limit = {0, 0};
  bool strict = false;
};

inline Enclosed integers_in(Enclosed range) { return {std::ceil(range.lo), std::floor(range.hi)}; }

struct Side {
  [[nodiscard]] bool varies() const { return !is_pinned && outer.lo < outer.hi; }

  Enclosed outer;  // It holds every value that is allowed.
  Enclosed inner;  // Every value in it is allowed. It may be empty.
  // `outer` then holds an allowed number that is no double, and a witness is proved for all of it.
  bool is_pinned = false;
  bool is_integer = false;  // It takes only integers, and the ends of its boxes are such.
};

struct Case {
  std::vector<Side> sides;
  std::vector<Clause> clauses;
};

struct Query {
  Graph graph;
  Graph inputs;  // from the free inputs to all of them
  std::vector<Graph> networks;
  std::vector<Case> cases;  // There is none if the bounds on the inputs contradict each other.
  int variables = 0;        // the most sides that vary in one case
};

// Whether a graph can hold all that the condition computes.
bool is_supported(const Statement& statement);
// The subjects as one vector, from the values of the formula's variables and inputs.
Value lower_formula(GraphBuilder& graph, const Formula& formula,
                    const std::vector<Formula::Id>& subjects, const Value& inputs,
                    const Value& outputs);
// Throws InputError if an input has no bounds.
Query make_query(Statement statement);

}  // namespace tessera::prove::verify
