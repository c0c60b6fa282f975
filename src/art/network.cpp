#include "art/network.hpp"

#include <nlohmann/json.hpp>

#include <utility>
#include "core/digest.hpp"
#include "model/answer.hpp"
#include "store/damage.hpp"
#include "store/padded.hpp"

namespace tessera::art {
namespace {

// As rows of a category, a class counted from 1, and a number of rows.
std::vector<std::uint64_t> flattened(const RowCounts& counts) {
  std::vector<std::uint64_t> cells;
  for (const auto& entry : counts)
    cells.insert(cells.end(), {0ULL + entry.first.first, entry.first.second + 1ULL, entry.second});
  return cells;
}

RowCounts unflattened(const std::vector<std::uint64_t>& cells, RowCounts counts = {}) {
  for (std::size_t at = 0; at + 2 < cells.size(); at += 3)
    counts[{cells[at], cells[at + 1] - 1}] += cells[at + 2];
  return counts;
}

RowCounts read_counts(const store::Reader& file, const std::string& name, std::size_t categories) {
  RowCounts counts = unflattened(store::read_padded(file, name, {file.shape(name).rows, 3}, 3));
  for (const auto& entry : counts)
    store::expect(entry.first.first >= 0 && std::cmp_less(entry.first.first, categories) &&
                  entry.first.second >= -1);
  return counts;
}

Json describe_law(const Network& network) {
  return {{"vigilance", network.law.vigilance}, {"choice", network.law.alpha},
          {"rate", network.law.rate},           {"supervised", network.supervised},
          {"classes", network.classes},         {"rows_seen", network.rows_seen}};
}

}  // namespace

void write_learnt(store::Writer& file, const Learnt& learnt, const Encoder& encoder,
                  const std::string& suffix) {
  std::vector<std::uint64_t> row(encoder.components());
  const std::size_t width = encoder.width();
  file.add_table("templates" + suffix, row.size(), store::Element::uint16);
  file.add_table("categories" + suffix, 2, store::Element::uint64);
  file.add_table("rows" + suffix, 3, store::Element::uint64);
  for (std::size_t category = 0; category < learnt.founded.size(); ++category) {
    for (std::size_t i = 0; i < row.size(); ++i)
      row[i] =
          kernel::component(learnt.templates.pairs[category * width + i / 2], i % 2 == 0 ? 0 : 1);
    file.append("templates" + suffix, row);
    file.append("categories" + suffix,
                std::array<std::uint64_t, 2>{learnt.founded[category],
                                             0ULL + learnt.templates.labels[category]});
  }
  file.append("rows" + suffix, flattened(learnt.rows));
}

Learnt read_learnt(const store::Reader& file, const Encoder& encoder, const std::string& suffix) {
  const std::uint64_t count = file.shape("categories" + suffix).rows;
  const std::size_t width = encoder.width();
  const auto facts = store::read_padded(file, "categories" + suffix, {count, 2}, 2);
  const auto components = store::read_padded(file, "templates" + suffix,
                                             {count, 0ULL + encoder.components()}, 2 * width);
  Learnt made;
  for (std::size_t category = 0; category < count; ++category) {
    made.founded.push_back(facts[2 * category]);
    made.templates.labels.push_back(static_cast<int>(facts[2 * category + 1]));
    int& size = made.templates.sizes.emplace_back();
    for (std::size_t i = category * width; i < (category + 1) * width; ++i)
      size += kernel::size_of(made.templates.pairs.emplace_back(
          kernel::pair_of(components[2 * i], components[2 * i + 1])));
  }
  made.rows = read_counts(file, "rows" + suffix, count);
  return made;
}

void require_classes(const Learnt& learnt, std::size_t classes, bool supervised) {
  for (const int label : learnt.templates.labels)
    store::expect(label >= 0 && std::cmp_less(label, supervised ? classes : 1));
  for (const auto& entry : learnt.rows) store::expect(std::cmp_less(entry.first.second, classes));
}

void broadcast(Cluster& cluster, Learnt& learnt, int from) {
  std::vector<std::uint64_t> rows = flattened(learnt.rows);
  hand_over(cluster, learnt.templates.pairs, from);
  for (auto* values : {&learnt.templates.sizes, &learnt.templates.labels})
    hand_over(cluster, *values, from);
  for (auto* values : {&learnt.founded, &rows}) hand_over(cluster, *values, from);
  learnt.rows = unflattened(rows);
}

RowCounts sum_over_ranks(Cluster& cluster, const RowCounts& own) {
  RowCounts all;
  for (int rank = 0; rank < cluster.size(); ++rank) {
    std::vector<std::uint64_t> cells = flattened(own);
    hand_over(cluster, cells, rank);
    all = unflattened(cells, std::move(all));
  }
  return all;
}

std::vector<int> Network::predicted_classes() const {
  std::vector<int> predicted = learnt.templates.labels;
  std::vector<std::uint64_t> best(predicted.size());
  for (const auto& [key, rows] : wins) {
    const auto [category, own] = key;
    const std::uint64_t score = 2 * rows + (own == learnt.templates.labels[category] ? 1 : 0);
    if (score <= best[category]) continue;
    best[category] = score;
    predicted[category] = own;
  }
  return predicted;
}

std::string Network::digest() const {
  const std::vector<std::uint64_t> rows = flattened(learnt.rows);
  Digest digest;
  digest.add(describe_law(*this).dump())
      .add(to_json(encoder).dump())
      .add(std::span(learnt.templates.pairs))
      .add(std::span(learnt.templates.labels))
      .add(std::span(learnt.founded))
      .add(std::span(rows));
  if (const std::vector<std::uint64_t> won = flattened(wins); !won.empty())
    digest.add(std::span(won));
  return digest.hex();
}

void write_network(store::Writer& file, const Network& network) {
  file.record("network", describe_law(network));
  file.record("schema", to_json(network.schema));
  file.record("encoder", to_json(network.encoder));
  write_learnt(file, network.learnt, network.encoder);
  if (network.wins.empty()) return;
  file.add_table("wins", 3, store::Element::uint64);
  file.append("wins", flattened(network.wins));
}

Network read_network(const std::filesystem::path& path) {
  const store::Reader file(path, model_format);
  return store::undamaged(path, [&] {
    const Json law = file.record("network");
    const Encoder encoder = encoder_from(file.record("encoder"));
    Network made{datasets::schema_from(file.record("schema")),
                 encoder,
                 {law.at("vigilance"), law.at("choice"), law.at("rate")},
                 law.at("supervised"),
                 law.at("classes"),
                 law.at("rows_seen"),
                 read_learnt(file, encoder)};
    store::expect(made.schema.features.size() == encoder.features.size() &&
                  !made.learnt.founded.empty() && made.law.alpha > 0 &&
                  made.law.rate <= kernel::Law{}.rate);
    require_classes(made.learnt, made.classes.size(), made.supervised);
    if (file.has("wins")) made.wins = read_counts(file, "wins", made.learnt.founded.size());
    for (const auto& entry : made.wins)
      store::expect(entry.first.second >= 0 &&
                    std::cmp_less(entry.first.second, made.classes.size()));
    return made;
  });
}

}  // namespace tessera::art
