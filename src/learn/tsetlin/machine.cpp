#include "learn/tsetlin/machine.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/digest.hpp"
#include "kernels/tsetlin/vote_rule.hpp"
#include "learn/metrics.hpp"
#include "store/damage.hpp"
#include "store/padded.hpp"

namespace tessera::tsetlin {

std::int32_t Machine::votes_for(double label) const {
  const double share = std::clamp((label - target.least) / (target.most - target.least), 0.0, 1.0);
  return static_cast<std::int32_t>(std::round(share * settings.threshold));
}

double Machine::answer_of(std::int64_t winner) const {
  if (!target.is_regression()) return kernel::class_of(winner);
  const std::int32_t votes = kernel::votes_of(winner);
  if (votes >= settings.threshold) return target.most;
  return target.least + (target.most - target.least) * votes / settings.threshold;
}

void Machine::append_predictions(std::span<const std::int32_t> votes, bool with_scores,
                                 BatchPredictions& to) const {
  const std::size_t count = votes.size() / classes();
  for (std::size_t row = 0; row < count; ++row) {
    to.values.push_back(answer_of(kernel::winner_of(&votes[row], count, 0, classes())));
    for (int i = 0; with_scores && i < classes(); ++i) to.scores.push_back(votes[i * count + row]);
  }
}

std::string Machine::digest(const std::string& classes) const {
  Digest all;
  all.add(model_format.kind).add(Document::of(target).dump());
  all.add(fmt::format("{} {} {}", settings.clauses, settings.states, settings.threshold));
  for (const Bit& bit : binarizer.bits()) {
    const bool is_category = bit.test == Bit::Test::equals;
    all.add(fmt::format(
        "{} {} {}", bit.column, static_cast<int>(bit.test),
        is_category ? schema.features[bit.column].spell(bit.value) : fmt::format("{}", bit.value)));
  }
  if (!is_plain()) all.add(fmt::format("{} {}", settings.fuzzy, Document::of(image).dump()));
  return all.add(classes).hex();
}

std::vector<kernel::Word> patch_features(const kernel::Shape& shape, const kernel::Word* row) {
  if (!shape.convolves()) return {row, row + shape.half};
  std::vector<kernel::Word> features(std::size_t{1} * shape.patches.count() * shape.half);
  for (std::size_t at = 0; at < features.size(); ++at)
    features[at] = shape.patches.features_of(row, static_cast<int>(at / shape.half),
                                             static_cast<int>(at % shape.half));
  return features;
}

std::string digest_of(const kernel::ClassState& state) {
  return Digest()
      .add(std::span(state.clauses.actions))
      .add(std::span(state.counters))
      .add(std::span(state.clauses.weights))
      .hex();
}

void write_machine(store::Writer& file, const Machine& machine) {
  file.record("schema", machine.schema);
  file.record("bits", machine.binarizer.bits());
  file.record("image", machine.image.is_given() ? std::optional(machine.image) : std::nullopt);
  file.record("target", machine.target);
  file.record("settings", machine.settings);
  file.record("history", machine.history);
  file.record("search", machine.search);
}

Machine read_machine(const store::Reader& file, const std::string& path) {
  Machine machine;
  store::check_intact(path, [&] {
    file.record("schema").read(machine.schema);
    machine.binarizer = Binarizer::of_stored(file.record<std::vector<Bit>>("bits"), machine.schema);
    if (const auto image = file.record<std::optional<Image>>("image")) {
      image->require_fit(machine.schema);
      machine.image = *image;
    }
    file.record("target").read(machine.target);
    file.record("settings").read(machine.settings);
    machine.history.metric = metric_of(machine.target);
    file.record("history").read(machine.history);
    file.record("search").read(machine.search);
    const Settings& settings = machine.settings;
    store::expect(settings.clauses >= 1 && settings.clauses <= kernel::max_clauses &&
                      settings.threshold >= 1 && settings.threshold <= max_threshold &&
                      settings.states >= 2 && settings.states <= kernel::max_states &&
                      machine.binarizer.bits().empty() == machine.image.is_given() &&
                      settings.fuzzy >= 0 && settings.fuzzy <= kernel::max_fuzzy &&
                      settings.drop_clause >= 0 && settings.drop_clause < 1 &&
                      settings.holdout >= 0 && settings.holdout < 1 && settings.tuning_share >= 0 &&
                      settings.tuning_share < 1 &&
                      (settings.fuzzy == 0 || machine.image.patches().count() <= 1),
                  "its settings are out of range");
    require_state_tables(file, "", machine.shape(), machine.classes());
  });
  return machine;
}

void require_state_tables(const store::Reader& file, const std::string& prefix,
                          const kernel::Shape& shape, std::size_t classes) {
  const std::uint64_t rows = classes * shape.clauses, words = shape.words;
  store::require_shape(file, prefix + "actions", {rows, words});
  store::require_shape(file, prefix + "counters", {rows * shape.counters, words});
  store::require_shape(file, prefix + "weights", {rows, 1});
}

void add_state_tables(store::Writer& file, const std::string& prefix, const kernel::Shape& shape) {
  file.add_table(prefix + "actions", shape.words, store::Element::uint64);
  file.add_table(prefix + "counters", shape.words, store::Element::uint64);
  file.keep_uncompressed(prefix + "counters");
  file.add_table(prefix + "weights", 1, store::Element::uint16);
}

void append_state(store::Writer& file, const std::string& prefix, const kernel::ClassState& state) {
  file.append(prefix + "actions", state.clauses.actions);
  file.append(prefix + "counters", state.counters);
  file.append(prefix + "weights", std::vector<std::uint64_t>(state.clauses.weights.begin(),
                                                             state.clauses.weights.end()));
}

kernel::Clauses read_clauses(const store::Reader& file, const std::string& prefix,
                             const kernel::Shape& shape, std::size_t index) {
  const std::size_t clauses = shape.clauses;
  kernel::Clauses found{file.rows(prefix + "actions", index * clauses, clauses), {}};
  for (const std::uint64_t weight : file.rows(prefix + "weights", index * clauses, clauses))
    found.weights.push_back(static_cast<std::uint16_t>(weight));
  for (std::size_t at = 0; at < found.actions.size(); at += shape.half)
    found.actions[at + shape.half - 1] &= shape.literals_in(shape.half - 1);
  return found;
}

kernel::ClassState read_state(const store::Reader& file, const std::string& prefix,
                              const kernel::Shape& shape, std::size_t index) {
  const std::size_t planes = std::size_t{1} * shape.clauses * shape.counters;
  return {read_clauses(file, prefix, shape, index),
          file.rows(prefix + "counters", index * planes, planes)};
}

}  // namespace tessera::tsetlin
