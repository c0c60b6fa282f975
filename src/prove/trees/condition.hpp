// A condition of --where and --class, as a question for the search for trees.
#pragma once

#include "prove/outputs.hpp"
#include "prove/trees/question.hpp"

namespace tessera::prove::trees {

// Returns nothing unless every constraint bounds a column, an output or the difference of two
// outputs. A probability that comes from a softmax counts only if there are two classes.
std::optional<Question> question_of(const Condition& condition, const Formula& formula,
                                    const Outputs& outputs, const TreeFunction& function);

// Where two models disagree, as `disagreement` in problem.hpp has it. It is nothing if either caps
// the value that it predicts, or has a log link, unless both have one and the tolerance is 0.
std::optional<std::vector<Clause>> disagreement_of(const TreeFunction& first,
                                                   const TreeFunction& second,
                                                   const std::vector<int>& counterparts,
                                                   double tolerance);

}  // namespace tessera::prove::trees
