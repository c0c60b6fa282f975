#include "learn/art/network.hpp"

#include <utility>
#include "core/digest.hpp"
#include "learn/predict.hpp"
#include "store/damage.hpp"
#include "store/padded.hpp"

namespace tessera::art {
namespace {

// Each entry becomes three cells: the category, the class counted from 1, and the count.
std::vector<std::uint64_t> flattened(const RowCounts& counts) {
  std::vector<std::uint64_t> cells;
  for (const auto& entry : counts)
    cells.insert(cells.end(), {0ULL + entry.first.first, entry.first.second + 1ULL, entry.second});
  return cells;
}

RowCounts unflattened(const std::vector<std::uint64_t>& cells) {
  RowCounts counts;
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

}  // namespace

void write_learnt(store::Writer& file, const Learnt& learnt, const Encoder& encoder,
                  const std::string& suffix) {
  std::vector<std::uint64_t> row(encoder.components());
  const std::size_t width = encoder.width();
  file.add_table("templates" + suffix, row.size(), store::Element::uint16);
  file.add_table("categories" + suffix, 2, store::Element::uint64);
  file.add_table("rows" + suffix, 3, store::Element::uint64);
  for (std::size_t category = 0; category < learnt.founded.size(); ++category) {
    const kernel::Pair* pairs = &learnt.templates.pairs[category * width];
    for (int i = 0; i < std::ssize(row); ++i) row[i] = kernel::component(pairs[i / 2], i % 2);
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
  return unflattened(concatenate_over_ranks(cluster, flattened(own)));
}

void Network::fields(Archive& a) {
  a("vigilance", parameters.vigilance)("choice", parameters.alpha)("rate", parameters.rate);
  a("supervised", supervised)("classes", classes)("rows_seen", rows_seen);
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
  digest.add(Document::of(*this).dump())
      .add(Document::of(encoder).dump())
      .add(std::span(learnt.templates.pairs))
      .add(std::span(learnt.templates.labels))
      .add(std::span(learnt.founded))
      .add(std::span(rows));
  if (const std::vector<std::uint64_t> won = flattened(wins); !won.empty())
    digest.add(std::span(won));
  return digest.hex();
}

void write_network(store::Writer& file, const Network& network) {
  file.record("network", network);
  file.record("schema", network.schema);
  file.record("encoder", network.encoder);
  write_learnt(file, network.learnt, network.encoder);
  if (network.wins.empty()) return;
  file.add_table("wins", 3, store::Element::uint64);
  file.append("wins", flattened(network.wins));
}

Network read_network(const std::filesystem::path& path) {
  const store::Reader file(path, model_format);
  return store::undamaged(path, [&] {
    auto made = file.record<Network>("network");
    file.record("schema").read(made.schema);
    file.record("encoder").read(made.encoder);
    made.learnt = read_learnt(file, made.encoder);
    store::expect(made.schema.features.size() == made.encoder.features.size() &&
                  !made.learnt.founded.empty() && made.parameters.alpha > 0 &&
                  made.parameters.rate <= kernel::Parameters{}.rate);
    require_classes(made.learnt, made.classes.size(), made.supervised);
    if (file.has("wins")) made.wins = read_counts(file, "wins", made.learnt.founded.size());
    for (const auto& entry : made.wins)
      store::expect(entry.first.second >= 0 &&
                    std::cmp_less(entry.first.second, made.classes.size()));
    return made;
  });
}

}  // namespace tessera::art
