#include "prove/verify/root.hpp"

#include <set>

#include "store/damage.hpp"

namespace tessera::prove::verify {
namespace {

// The steps of the dual variables for each end of a neuron's range. The first effort has no passes.
constexpr std::array iterations_by_effort{0, 0, 15, 80};
constexpr int efforts = iterations_by_effort.size();

// Scales each constraint's range to that of the narrowest.
void equalise(std::span<kernels::dual::Constraint> constraints,
              const std::vector<Enclosed>& outputs) {
  const auto width = [&](const kernels::dual::Constraint& one) {
    return outputs[one.target / 2].hi - outputs[one.target / 2].lo;
  };
  double narrowest = HUGE_VAL;
  for (const kernels::dual::Constraint& one : constraints) {
    if (width(one) > 0x1p-30 * std::abs(one.limit)) narrowest = std::min(narrowest, width(one));
  }
  for (kernels::dual::Constraint& one : constraints) {
    if (width(one) > narrowest)
      one.scale = static_cast<float>(std::max(narrowest / width(one), 0x1p-40));
  }
}

}  // namespace

void Root::begin() {
  std::vector<Enclosed> box;
  for (const Side& side : query_.cases[state_.origin].sides) box.push_back(side.outer);
  relaxed_.begin(box);
  state_.effort = state_.node = 0;
}

// Without any slot before a node, there is nothing to optimise.
std::vector<int> Root::loose_targets(Graph::Id node, int effort) const {
  if (effort == 0 || !relaxed_.node(node).is_operand ||
      (iterations_by_effort.at(effort) > 0 && relaxed_.slots(node) == 0))
    return {};
  return relaxed_.loose_targets(node);
}

double Root::effort_cost(int effort) const {
  double total = 0;
  for (Graph::Id node = 1; node <= relaxed_.last(); ++node) {
    if (const std::size_t count = loose_targets(node, effort).size(); count > 0)
      total += static_cast<double>(count) * cost(node, iterations_by_effort.at(effort));
  }
  return total;
}

double Root::next_effort_cost() const {
  return state_.effort + 1 < efforts ? effort_cost(state_.effort + 1) : 0;
}

void Root::raise_effort() {
  relaxed_.rewind();
  ++state_.effort;
  state_.node = 0;
}

Words Root::targets() const {
  std::set<std::uint64_t> known;
  for (std::size_t at = 0; at < found_.size(); at += 2) known.insert(found_[at]);
  Words left;
  for (const int target : loose_targets(state_.node, state_.effort)) {
    if (!known.contains(target)) left.push_back(target);
  }
  return left;
}

int Root::iterations() const { return iterations_by_effort.at(state_.effort); }

void Root::next_node() {
  for (std::size_t at = 0; at < found_.size(); at += 2)
    relaxed_.raise(state_.node, static_cast<int>(found_[at]),
                   std::bit_cast<double>(found_[at + 1]));
  found_.clear();
  while (++state_.node <= relaxed_.last()) {
    relaxed_.relax_up_to(state_.node);
    if (!loose_targets(state_.node, state_.effort).empty()) return;
  }
  get_ready();
}

// A term without constraints holds everywhere, which only an attack can confirm. It gets one that
// no bound refutes.
void Root::get_ready() {
  const Graph::Id last = relaxed_.last();
  const Case& own = query_.cases[state_.origin];
  const std::vector<Enclosed>& outputs = relaxed_.node(last).ranges;
  const Terms terms = terms_of(own.clauses, outputs);
  constraints_each_ = 1;
  for (const Term& term : terms.all)
    constraints_each_ = std::max(constraints_each_, static_cast<int>(term.size()));
  constraints_.clear();
  for (const Term& term : terms.all) {
    for (int k = 0; k < constraints_each_; ++k) {
      const Clause clause = term.empty() ? Clause{.target = 0, .limit = outputs[0]}
                                         : own.clauses[term[k % term.size()]];
      constraints_.push_back(relaxed_.constraint(last, clause.target, clause.limit.hi));
    }
    equalise(std::span(constraints_).last(constraints_each_), outputs);
  }
  is_complete_ = terms.is_exact && relaxed_.is_refinable() &&
                 std::ranges::none_of(own.sides, &Side::is_integer);
}

// An iteration is two passes in single precision, and the last pass is in double precision.
double Root::cost(Graph::Id node, int iterations) const {
  constexpr double neuron_cost = 12, sigmoid_cost = 120;
  double pass = 0;
  for (const Graph::Node& own : std::span(query_.graph.nodes).first(node + 1)) {
    pass += (is_sigmoid(own) ? sigmoid_cost : neuron_cost) * own.size;
    for (const Graph::Term& term : own.terms)
      pass += static_cast<double>(term.matrix->cost()) * (term.matrix->is_sparse() ? 4 : 1);
  }
  return pass * (iterations + 1.5);
}

std::size_t Root::width() const {
  return BoxWord::ends + (constraints_each_ + relaxed_.units(relaxed_.last()) + 1) / 2;
}

Words Root::save() const {
  Words all{found_.size()};
  all.insert(all.end(), found_.begin(), found_.end());
  append_ends(relaxed_.save(), all);
  return all;
}

void Root::restore(const Words& saved) {
  const RootState wanted = state_;
  store::expect(wanted.origin < query_.cases.size() && wanted.effort >= 0 &&
                wanted.effort < efforts && wanted.node > 0 && wanted.node <= relaxed_.last() + 1 &&
                !saved.empty() && saved[0] < saved.size() && saved[0] % 2 == 0);
  begin();
  state_ = wanted;
  std::vector<Enclosed> ranges;
  for (std::size_t at = 1 + saved[0]; at + 1 < saved.size(); at += 2)
    ranges.push_back({std::bit_cast<double>(saved[at]), std::bit_cast<double>(saved[at + 1])});
  store::expect(relaxed_.restore(ranges));
  relaxed_.relax_up_to(std::min(state_.node, relaxed_.last()));
  found_.assign(saved.begin() + 1, saved.begin() + 1 + static_cast<std::ptrdiff_t>(saved[0]));
  for (std::size_t at = 0; at < found_.size(); at += 2)
    store::expect(!is_ready() && found_[at] / 2 < relaxed_.node(state_.node).ranges.size() &&
                  !std::isnan(std::bit_cast<double>(found_[at + 1])));
  if (is_ready()) get_ready();
}

}  // namespace tessera::prove::verify
