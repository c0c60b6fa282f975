#include "learn/tsetlin/machine.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/digest.hpp"
#include "kernels/tsetlin/vote_rule.hpp"
#include "learn/metrics.hpp"
#include "store/damage.hpp"

namespace tessera::tsetlin {

kernel::Shape Machine::shape() const {
  kernel::Shape made{image.is_given()
                         ? image.patches().features()
                         : static_cast<int>(binarizer.bits().size() + vocabulary.size()),
                     settings.clauses,
                     settings.states,
                     !target.is_regression() && !settings.coalesced,
                     settings.fuzzy,
                     image.patches()};
  made.sparse = settings.sparse;
  made.coalesced = settings.coalesced ? classes() : 0;
  made.counts_empty = made.counts_empty || settings.sparse || target.is_multi_label();
  return made;
}

Machine Machine::keeping(std::span<const std::uint32_t> bits) const {
  const std::vector<Bit>& all = binarizer.bits();
  std::vector<Bit> tests;
  std::vector<std::uint32_t> terms;
  for (const std::uint32_t bit : bits)
    bit < all.size() ? tests.push_back(all[bit]) : terms.push_back(bit - all.size());
  return {schema,
          {tests, schema.features.size()},
          vocabulary.keeping(terms),
          image,
          target,
          settings,
          history,
          search};
}

void Machine::encode(const kernels::Device& device, const datasets::Batch& batch,
                     kernel::Word* rows, Surprises& surprises) const {
  if (image.is_given()) return image.encode(device, batch, rows, surprises);
  if (vocabulary.size() == 0) return binarizer.encode(batch, rows, surprises);
  const SparseRows lists = encode(batch, surprises);
  const std::size_t words = shape().row_words;
  std::fill_n(rows, batch.rows * words, 0);
  for (std::size_t row = 0; row < batch.rows; ++row, rows += words) {
    std::ranges::copy(binarizer.zeros(), rows);
    for (const kernel::Word bit : lists[row]) rows[bit / 64] ^= kernel::Word{1} << bit % 64;
  }
}

SparseRows Machine::encode(const datasets::Batch& batch, Surprises& surprises) const {
  SparseRows rows;
  std::vector<kernel::Word> own;
  for (std::size_t row = 0; row < batch.rows; ++row) {
    own.clear();
    binarizer.encode(batch, row, own, surprises);
    vocabulary.find_in(batch, row, binarizer.bits().size(), own);
    std::ranges::sort(own);
    rows.append({own.begin(), std::unique(own.begin(), own.end())});
  }
  return rows;
}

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
    int labels = 0;
    for (int i = 0; target.is_multi_label() && i < classes(); ++i)
      labels += votes[i * count + row] > 0 ? 1 : 0;
    to.values.push_back(target.is_multi_label()
                            ? labels
                            : answer_of(kernel::winner_of(&votes[row], count, 0, classes())));
    for (int i = 0; with_scores && i < classes(); ++i) to.scores.push_back(votes[i * count + row]);
  }
}

std::string Machine::digest(const std::string& classes) const {
  Digest all;
  datasets::Target uncalibrated = target;
  uncalibrated.temperature.reset();
  all.add(model_format.kind).add(Document::of(uncalibrated).dump());
  all.add(fmt::format("{} {} {}", settings.clauses, settings.states, settings.threshold));
  for (const Bit& bit : binarizer.bits()) {
    const bool is_category = bit.test == Bit::Test::equals;
    all.add(fmt::format(
        "{} {} {}", bit.column, static_cast<int>(bit.test),
        is_category ? schema.features[bit.column].spell(bit.value) : fmt::format("{}", bit.value)));
  }
  if (vocabulary.size() > 0) all.add(Document::of(vocabulary).dump());
  if (image.is_given() || settings.fuzzy > 0)
    all.add(fmt::format("{} {}", settings.fuzzy, Document::of(image).dump()));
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
  file.record("vocabulary", machine.vocabulary);
  file.record("image", machine.image.is_given() ? std::optional(machine.image) : std::nullopt);
  file.record("target", machine.target);
  file.record("settings", machine.settings);
  file.record("history", machine.history);
  file.record("search", machine.search);
  file.record("sample_temperature", machine.sample_temperature);
}

Machine read_machine(const store::Reader& file, const std::string& path) {
  Machine machine;
  store::check_intact(path, [&] {
    file.record("schema").read(machine.schema);
    machine.binarizer = Binarizer::of_stored(file.record<std::vector<Bit>>("bits"), machine.schema);
    machine.vocabulary =
        file.record<std::optional<Vocabulary>>("vocabulary").value_or(Vocabulary());
    machine.vocabulary.require_fit(machine.schema);
    if (const auto image = file.record<std::optional<Image>>("image")) {
      image->require_fit(machine.schema);
      machine.image = *image;
    }
    file.record("target").read(machine.target);
    file.record("settings").read(machine.settings);
    machine.history.metric = metric_of(machine.target);
    file.record("history").read(machine.history);
    file.record("search").read(machine.search);
    machine.sample_temperature = file.record<std::optional<double>>("sample_temperature");
    const Settings& settings = machine.settings;
    store::expect(settings.clauses >= 1 && settings.clauses <= kernel::max_clauses &&
                      settings.threshold >= 1 && settings.threshold <= max_threshold &&
                      settings.states >= 2 && settings.states <= kernel::max_states &&
                      (machine.binarizer.bits().empty() && machine.vocabulary.size() == 0) ==
                          machine.image.is_given() &&
                      settings.fuzzy >= 0 && settings.fuzzy <= kernel::max_fuzzy &&
                      settings.drop_clause >= 0 && settings.drop_clause < 1 &&
                      settings.holdout >= 0 && settings.holdout < 1 && settings.tuning_share >= 0 &&
                      settings.tuning_share < 1 &&
                      (settings.fuzzy == 0 || machine.image.patches().count() <= 1),
                  "its settings are out of range");
    settings.require_room();
    store::expect(!(settings.sparse && machine.image.is_given()) &&
                      (machine.image.is_given() || !settings.augments()) && settings.shift >= 0 &&
                      settings.shift <= 1 << 16 && settings.augmented_share >= 0 &&
                      settings.augmented_share <= 1 &&
                      !(settings.coalesced && machine.target.is_regression()) &&
                      machine.target.is_multi_label() == machine.schema.label_column().is_list,
                  "its settings do not fit together");
    require_state_tables(file, "", machine.shape(), machine.banks());
  });
  return machine;
}

}  // namespace tessera::tsetlin
