#include "tsetlin/machine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/digest.hpp"
#include "kernels/tsetlin/vote_rule.hpp"
#include "model/metrics.hpp"
#include "store/damage.hpp"
#include "store/padded.hpp"

namespace tessera::tsetlin {

std::string Machine::metric() const { return Metrics::name(target); }

std::int32_t Machine::votes_for(double label) const {
  const double share = std::clamp((label - target.least) / (target.most - target.least), 0.0, 1.0);
  return static_cast<std::int32_t>(std::round(share * settings.threshold));
}

double Machine::value_of(std::int32_t votes) const {
  if (votes >= settings.threshold) return target.most;
  return target.least + (target.most - target.least) * votes / settings.threshold;
}

double Machine::answer_of(std::int64_t winner) const {
  return target.is_regression() ? value_of(kernel::votes_of(winner)) : kernel::class_of(winner);
}

std::string Machine::digest(const std::string& classes) const {
  Digest all;
  all.add(model_format.kind).add(to_json(target).dump());
  all.add(fmt::format("{} {} {}", settings.clauses, settings.states, settings.threshold));
  for (const datasets::Bit& bit : binarizer.bits()) {
    const bool is_category = bit.test == datasets::Bit::Test::equals;
    all.add(fmt::format(
        "{} {} {}", bit.column, static_cast<int>(bit.test),
        is_category ? schema.features[bit.column].spell(bit.value) : fmt::format("{}", bit.value)));
  }
  if (!is_plain()) all.add(fmt::format("{} {}", settings.fuzzy, to_json(image).dump()));
  return all.add(classes).hex();
}

std::string digest_of(const kernel::ClassState& state) {
  return Digest()
      .add(std::span(state.clauses.actions))
      .add(std::span(state.counters))
      .add(std::span(state.clauses.weights))
      .hex();
}

void write_machine(store::Writer& file, const Machine& machine) {
  file.record("schema", to_json(machine.schema));
  file.record("bits", to_json(machine.binarizer));
  if (!machine.is_plain())
    file.record("image", machine.image.is_given() ? to_json(machine.image) : Json());
  file.record("target", to_json(machine.target));
  file.record("settings", to_json(machine.settings));
  file.record("history", to_json(machine.history, machine.metric()));
  file.record("search", {{"centre", machine.search.centre}, {"tried", machine.search.tried}});
}

Machine read_machine(const store::Reader& file, const std::string& path) {
  Machine machine;
  store::blame(path, [&] {
    machine.schema = datasets::schema_from(file.record("schema"));
    machine.binarizer = datasets::binarizer_from(file.record("bits"), machine.schema);
    if (file.version() > 1 && !file.record("image").is_null())
      machine.image = image_from(file.record("image"), machine.schema);
    machine.target = datasets::target_from(file.record("target"));
    machine.settings = settings_from(file.record("settings"));
    machine.history = history_from(file.record("history"), machine.metric());
    machine.search = {file.record("search").at("centre"), file.record("search").at("tried")};
    const Settings& settings = machine.settings;
    store::expect(settings.clauses >= 1 && settings.clauses <= kernel::most_clauses &&
                      settings.threshold >= 1 && settings.threshold <= most_threshold &&
                      settings.states >= 2 && settings.states <= kernel::most_states &&
                      machine.binarizer.bits().empty() == machine.image.is_given() &&
                      settings.fuzzy >= 0 && settings.fuzzy <= kernel::most_fuzzy &&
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
