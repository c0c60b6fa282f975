#include "learn/tsetlin/state_tables.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/tsetlin/sparse.hpp"
#include "store/damage.hpp"
#include "store/padded.hpp"

namespace tessera::tsetlin {
namespace {

using kernel::Word;

std::vector<Word> read_automata(const store::Reader& file, const std::string& prefix,
                                const kernel::Shape& shape, std::size_t index) {
  const std::vector<Word> counts = file.rows(prefix + "automata_counts", 0, index + 1);
  const Word first = std::reduce(counts.begin(), counts.end() - 1);
  const Word all = file.shape(prefix + "automata").rows;
  store::expect(first <= all && counts.back() <= all - first);
  const std::vector<Word> words = file.rows(prefix + "automata", first, counts.back());
  const auto fits = [&](Word word) {
    const kernel::Automaton one = kernel::Automaton::of(word);
    return one.clause < shape.clauses && one.feature < shape.features &&
           one.state > kernel::absorbing_state && one.state < shape.states - shape.states / 2;
  };
  const auto is_out_of_order = [](Word a, Word b) { return a >> 16U >= b >> 16U; };
  store::expect(std::ranges::all_of(words, fits) &&
                    std::ranges::adjacent_find(words, is_out_of_order) == words.end(),
                "its automata do not fit its clauses");
  return words;
}

}  // namespace

void require_state_tables(const store::Reader& file, const std::string& prefix,
                          const kernel::Shape& shape, std::size_t banks) {
  const std::uint64_t rows = banks * shape.clauses, words = shape.words;
  store::require_shape(file, prefix + "weights", {banks * shape.weights(), 1});
  if (shape.sparse) {
    store::require_shape(file, prefix + "automata_counts", {banks, 1});
    store::require_shape(file, prefix + "automata", {file.shape(prefix + "automata").rows, 1});
    return;
  }
  store::require_shape(file, prefix + "actions", {rows, words});
  store::require_shape(file, prefix + "counters", {rows * shape.counters, words});
}

void add_state_tables(store::Writer& file, const std::string& prefix, const kernel::Shape& shape) {
  if (shape.sparse) {
    file.add_table(prefix + "automata", 1, store::Element::uint64);
    file.add_table(prefix + "automata_counts", 1, store::Element::uint64);
  } else {
    file.add_table(prefix + "actions", shape.words, store::Element::uint64);
    file.add_table(prefix + "counters", shape.words, store::Element::uint64);
    file.keep_uncompressed(prefix + "counters");
  }
  file.add_table(prefix + "weights", 1,
                 shape.coalesced > 0 ? store::Element::uint32 : store::Element::uint16);
}

// A negative weight is stored in two's complement.
void append_state(store::Writer& file, const std::string& prefix, const kernel::Shape& shape,
                  const kernel::ClassState& state) {
  const kernel::Clauses& clauses = state.clauses;
  if (shape.sparse) {
    file.append(prefix + "automata", clauses.actions);
    file.append(prefix + "automata_counts", std::array<Word, 1>{clauses.actions.size()});
  } else {
    file.append(prefix + "actions", clauses.actions);
    file.append(prefix + "counters", state.counters);
  }
  std::vector<Word> weights(clauses.weights.size());
  std::ranges::transform(clauses.weights, weights.begin(),
                         [](std::int32_t weight) { return static_cast<std::uint32_t>(weight); });
  file.append(prefix + "weights", weights);
}

kernel::Clauses read_clauses(const store::Reader& file, const std::string& prefix,
                             const kernel::Shape& shape, std::size_t index) {
  const std::size_t clauses = shape.clauses;
  kernel::Clauses found{shape.sparse ? read_automata(file, prefix, shape, index)
                                     : file.rows(prefix + "actions", index * clauses, clauses),
                        {}};
  for (const Word weight : file.rows(prefix + "weights", index * shape.weights(), shape.weights()))
    found.weights.push_back(std::clamp(static_cast<std::int32_t>(weight),
                                       shape.coalesced > 0 ? -kernel::max_weight : 0,
                                       kernel::max_weight));
  for (std::size_t at = 0; !shape.sparse && at < found.actions.size(); at += shape.half)
    found.actions[at + shape.half - 1] &= shape.literals_in(shape.half - 1);
  return found;
}

kernel::ClassState read_state(const store::Reader& file, const std::string& prefix,
                              const kernel::Shape& shape, std::size_t index) {
  const std::size_t planes = std::size_t{1} * shape.clauses * shape.counters;
  return {
      read_clauses(file, prefix, shape, index),
      shape.sparse ? std::vector<Word>() : file.rows(prefix + "counters", index * planes, planes)};
}

}  // namespace tessera::tsetlin
