#include "learn/tree/result.hpp"

#include <fmt/core.h>

#include "core/parallel.hpp"
#include "core/text.hpp"
#include "learn/tree/model.hpp"

namespace tessera::tree {
namespace {

// Each step that is shown has about twice the leaves of the one before.
std::string some_pruning_steps(const Result& result) {
  std::vector<std::string> shown;
  std::uint64_t next = 1;
  for (const PruningStep& step : result.pruning) {
    const bool is_kept = step.leaves == result.leaves;
    if (step.leaves < next && !is_kept && &step != &result.pruning.back()) continue;
    next = 2 * step.leaves;
    shown.push_back(fmt::format("{}: {}{}", step.leaves,
                                format_score(result.scores.metric, step.score),
                                is_kept ? " (kept)" : ""));
  }
  return join(shown, ", ");
}

}  // namespace

// A single tree's nodes name their classes, in its rules and its picture.
void choose_decision(Context& context, Input& input, const std::shared_ptr<TrainedTrees>& model) {
  const auto decision = input.data().decide(*make_model(model, "", context.device()));
  model->target.decision = decision;
  if (!decision || !model->is_single_tree) return;
  for (TreeNode& node : model->nodes()) {
    const bool is_positive =
        node.weights[decision->positive] / node.weight() >= decision->threshold;
    node.value = is_positive ? decision->positive : 1 - decision->positive;
  }
}

void Result::complete(Context& context, Input& input,
                      const std::shared_ptr<const TrainedTrees>& model) {
  input.data().complete(*make_model(model, "", context.device()), *this);
  const int threads = context.device().threads;
  digest = model->digest(threads);
  std::vector<int> depths(model->trees.size());
  parallel_for(threads, depths.size(),
               [&](std::size_t i) { depths[i] = depth_of(model->trees[i]); });
  depth = std::ranges::max(depths);
  for (const Tree& tree : model->trees) leaves += leaves_of(tree);
  columns = model->schema.features.size();
  is_weighted = input.scale().sums.weighted;
  skipped_lines = input.data().left_out().bad_lines;
  pruning = model->pruning;
  if (input.blocks() != nullptr) blocks = input.blocks()->count();
}

void Result::fields(Archive& a) {
  a("digest", digest).optional("trees", trees).optional("scratch_bytes", scratch_bytes);
  if (!digest && !trees) a("nodes", nodes);
  if (!digest) return;
  TrainResult::fields(a);
  a("skipped_lines", skipped_lines)("weighted", is_weighted)("columns", columns)("leaves", leaves)(
      "depth", depth);
  a.optional("blocks", blocks).optional("rounds", rounds).optional("kept_rounds", kept_rounds);
  if (a.has("pruning") || !pruning.empty())
    a.at("pruning").elements(pruning, [&](Archive& own, PruningStep& step) {
      own("leaves", step.leaves)(name_of(scores.metric), step.score);
    });
}

Lines Result::describe() const {
  const char* label = trees ? "trees" : "tree";
  if (!digest)
    return {{{label, fmt::format("growing; {} so far",
                                 trees ? format_count(*trees) : counted(nodes, "node"))}}};
  Lines lines;
  describe_scores(lines);
  if (!scores.values[Set::training]) {
    lines.say("rows", counted(scores.rows[Set::training].value_or(0), "training row"));
  } else if (is_weighted) {
    lines.say("", "the training rows count by their weights");
  }
  if (skipped_lines > 0 && !omissions.left_out)
    lines.say("skipped", counted(skipped_lines, "bad line"));
  lines.say("data", fmt::format("{}; {}", counted(columns, "column"), task()));
  const std::string all_leaves = counted(leaves, "leaf", "leaves");
  std::string size = trees ? fmt::format("{}, with {} in all, up to {} deep", format_count(*trees),
                                         all_leaves, depth)
                           : fmt::format("{}, {} deep", all_leaves, depth);
  if (trees && kept_rounds != rounds)
    size += fmt::format("; round {} of {} was the best", format_count(kept_rounds),
                        format_count(rounds));
  lines.say(label, size);
  if (!pruning.empty()) lines.say("pruning", "by leaves, " + some_pruning_steps(*this));
  lines.say("digest", *digest);
  return lines;
}

}  // namespace tessera::tree
