// What all subproblems that split neurons in one case share: the ranges of the neurons over its
// box. They come from interval arithmetic at first. Each greater effort tightens them node by node,
// and is made only once the search has shown that the case is hard enough to repay it.
#pragma once

#include "bounds/beta_crown.hpp"
#include "core/document.hpp"
#include "prove/verify/boxes.hpp"
#include "prove/verify/terms.hpp"

namespace tessera::prove::verify {

struct RootState {
  void fields(Archive& a) { a("origin", origin)("effort", effort)("node", node); }

  std::uint64_t origin = 0;  // its case
  int effort = 0;
  Graph::Id node = 0;  // It is being tightened. Beyond the last node, the root is ready.
};

class Root {
 public:
  Root(const Query& query, std::shared_ptr<const DeviceGraph> graph, RootState& state)
      : query_(query), relaxed_(std::move(graph)), state_(state) {}

  // Begins the state's case at the least effort.
  void begin();
  // The work of tightening at the next effort that would do anything, which is 0 if there is none.
  [[nodiscard]] double next_effort_cost() const;
  void raise_effort();

  [[nodiscard]] bool is_ready() const { return state_.node > relaxed_.last(); }
  // The targets of the state's node that have no bound yet (RelaxedGraph::loose_targets).
  [[nodiscard]] Words targets() const;
  [[nodiscard]] int iterations() const;
  // Takes pairs of such a target and the bits of its bound.
  void record(const Words& bounds) { found_.insert(found_.end(), bounds.begin(), bounds.end()); }
  // Applies those bounds, and goes on to the next node that has targets, or else gets ready.
  void next_node();

  // About the multiplications for one column.
  [[nodiscard]] double cost(Graph::Id node, int iterations) const;
  [[nodiscard]] const RelaxedGraph& relaxed() const { return relaxed_; }
  [[nodiscard]] const RootState& state() const { return state_; }

  // The rest is for a root that is ready. Each term has equally many constraints, as some repeat.
  [[nodiscard]] std::size_t terms() const { return constraints_.size() / constraints_each_; }
  [[nodiscard]] int constraints_each() const { return constraints_each_; }
  [[nodiscard]] std::span<const kernels::dual::Constraint> constraints(std::size_t term) const {
    return std::span(constraints_).subspan(term * constraints_each_, constraints_each_);
  }
  // The words of a subproblem's row.
  [[nodiscard]] std::size_t width() const;
  // Whether splitting neurons could in the end settle any subproblem.
  [[nodiscard]] bool is_complete() const { return is_complete_; }

  [[nodiscard]] Words save() const;
  // Throws as store::expect does.
  void restore(const Words& saved);

 private:
  [[nodiscard]] std::vector<int> loose_targets(Graph::Id node, int effort) const;
  [[nodiscard]] double effort_cost(int effort) const;
  void get_ready();

  const Query& query_;
  RelaxedGraph relaxed_;
  RootState& state_;
  Words found_;
  std::vector<kernels::dual::Constraint> constraints_;
  int constraints_each_ = 1;
  bool is_complete_ = false;
};

}  // namespace tessera::prove::verify
