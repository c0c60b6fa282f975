#include "learn/memory.hpp"

#include "kernels/clique/network.hpp"

namespace tessera {

void CliqueScoring::declare(Declarer& d) {
  d.group("Clique networks");
  d.choice(
      "score", takes_sum_of_max, {{"sum-of-max", true}, {"sum-of-sum", false}},
      "How a fanal (one symbol of one column) is scored: by the number of columns in which it has "
      "an active neighbour, or by the number of such neighbours. The default is sum-of-max.");
  d("gamma", gamma, "N",
    "The memory effect: an active fanal adds this to its own score. The default is 1.")
      .range(0, kernels::clique::max_gamma);
}

void CliqueRecall::declare(Declarer& d) {
  CliqueScoring::declare(d);
  d.choice("select", select,
           {{"wta", Select::wta}, {"gwsta", Select::gwsta}, {"glsko", Select::glsko}},
           "Which fanals stay active after a step: each column's best (winner-take-all), the best "
           "of all columns (global winners-take-all), or all but the worst (global "
           "losers-kicked-out). The default is wta if most stored rows have no missing cell, gwsta "
           "if all have equally many cells, and otherwise glsko.");
  d("winners", winners, "N",
    "Number of fanals that gwsta keeps in each step, and glsko in its first. The default is the "
    "fewest cells of any stored row, or the query's known cells if they are more.");
  d.choice("losers", has_one_loser, {{"all", false}, {"one", true}},
           "Whether a step of glsko removes all fanals with the lowest score, or one of them at "
           "random. The default is all.");
}

void HopfieldRecall::declare(Declarer& d) {
  d.group("Hopfield networks");
  d.choice("update", is_asynchronous, {{"sync", false}, {"async", true}},
           "Whether to update all neurons at once, or one at a time in a random order. The default "
           "is sync.");
  declare_modern(d);
}

void HopfieldRecall::declare_modern(Declarer& d) {
  d("beta", beta, "B",
    "The inverse temperature of a modern Hopfield network: higher values favour the most similar "
    "patterns more. By default it is so high that the nearest pattern wins.")
      .positive();
  d.choice(
      "similarity", uses_dot_product, {{"distance", false}, {"dot", true}},
      "How a modern Hopfield network compares patterns: by minus half their squared distance, or "
      "by their dot product, which suits patterns of equal length. The default is distance.");
}

void RecallParameters::declare(Declarer& d) {
  d.group("Recall");
  d("steps", steps, "N",
    "Maximum number of update steps for a row. The default is 100 in a Hopfield network. In a "
    "clique network it is 8, and unlimited with the glsko rule.");
  d("seed", seed, "N",
    "Random seed for the order of a Hopfield network's asynchronous updates, and for a clique "
    "network's choice among tied fanals to remove. The default "
    "is 1.")
      .at_least(0);
  hopfield.declare(d);
}

}  // namespace tessera
